use std::path::Path;

use pairnet::options::{Activation, Declared, Optimizer};
use pairnet::train::{Config, MAX_CONFIG};

use super::*;

const EXAMPLE: &str = include_str!("../../../examples/mnist-mlp.xml");

/// All that a configuration decides.
fn meaning(content: impl AsRef<[u8]>) -> pairnet::Result<String> {
    let Config { data, training, save_path } =
        Config::parse(content.as_ref(), Path::new("runs/a.xml"))?;
    let Training { network, learning, epochs, declared, valid, .. } = &training;
    assert_eq!(network.activation, Some(Activation::Sigmoid));
    assert_eq!(learning.optimizer, Some(Optimizer::Sgd));
    let hidden = &network.hidden;
    let rate = learning.learning_rate;
    let batch_size = learning.batch_size;
    let files = [&data]
        .into_iter()
        .chain(valid)
        .map(|data| (data.inputs[0].name(), &data.options.label_file));
    Ok(format!(
        "{hidden:?} {rate:?} {batch_size:?} {epochs:?} {declared:?} {save_path:?} {:?}",
        Vec::from_iter(files)
    ))
}

#[test]
#[cfg(unix)]
fn the_examples_mean_what_they_say_with_paths_from_their_own_folder() {
    let (mlp, softmax) = (
        meaning(EXAMPLE).unwrap(),
        meaning(include_str!("../../../examples/mnist-softmax.xml")).unwrap(),
    );
    assert!(mlp.starts_with(r#"Some([50, 50]) Some(0.3) Some(128) Some(100) Declared { inputs: Some(784), classes: Some(10) } Some("runs/mnist-mlp.pnet")"#));
    assert!(mlp.ends_with(
        r#"("runs/mnist/t10k-images-idx3-ubyte.gz", Some("runs/mnist/t10k-labels-idx1-ubyte.gz"))]"#
    ));
    assert!(softmax.starts_with("Some([]) Some(0.1)"));
    assert_eq!(meaning(EXAMPLE.replace("mnist/", "mnist\\")).unwrap(), mlp);
    assert_fails(meaning(EXAMPLE.replace("mnist/train-i", "C:\\train-i")), "Windows path");
}

#[test]
fn files_as_people_save_them_mean_the_same() {
    let utf16 = |spell: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{EXAMPLE}").encode_utf16().flat_map(spell).collect()
    };
    let edits = [
        ("<?xml", "\u{feff}<?xml"),
        ("\n", "\r\n"),
        ("VanillaNN", " vanillann "),
        ("hiddenLayer size", "HIDDENLAYER Size"),
        ("</TrainEpoch", "</trainepoch"),
        (">128<", ">\n 128\t<"),
        ("0.3", "0,3"),
        ("0.3", "<!-- tried 1 -->3e-1"),
        ("50\"/>", "50\" ></hiddenLayer>"),
        ("<Configuration>", "<Configuration xmlns=\"urn:x\" xmlns:xsi='urn:y'>"),
    ];
    let edited = edits.map(|(old, new)| EXAMPLE.replace(old, new).into_bytes());
    let latin1_comment = [EXAMPLE.as_bytes(), b"<!-- r\xe9seau -->"].concat();
    for content in
        edited.into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), latin1_comment])
    {
        assert_eq!(meaning(&content).unwrap(), meaning(EXAMPLE).unwrap());
    }
}

#[test]
fn each_fault_is_named_with_its_line() {
    let cases = [
        ("TrainEpoch", "TrainEpochs", "line 12: the element 'TrainEpochs' cannot stand here"),
        ("savePath", "saveTo", "line 11: <ModelSetting> has no attribute 'saveTo'"),
        ("VanillaNN", "CNN", "neither LR nor VanillaNN"),
        ("VanillaNN", "LR", "has no hiddenLayer"),
        (">128<", ">1,000<", "line 14: <BatchSize> has '1,000'"),
        ("0.3", "-1", "not a number above 0"),
        ("size=\"50\"", "size=\"0\"", "not a whole number above 0"),
        ("size=\"50\"", "size=“50”", "straight quotes"),
        ("<BatchSize>", "<BatchSize>1</BatchSize><BatchSize>", "is there twice"),
        ("</Configuration>", "", "<Configuration> is never closed"),
        (" path=\"mnist/train-images-idx3-ubyte.gz\"", "", "<TrainingData> needs a path"),
        (">128<", &format!(">{}<", "<a>".repeat(100_000)), "at most 3 deep"),
        ("\n", &" ".repeat(MAX_CONFIG / 10), "at most 1.00 MB"),
    ];
    for (old, new, words) in cases {
        assert_fails(meaning(EXAMPLE.replace(old, new)), words);
    }
    assert_fails(meaning("label,x\n1,2\n"), "not an XML configuration");
}

#[test]
fn declared_sizes_are_checked_against_the_data() {
    let run = |[inputs, classes]: [Option<usize>; 2]| {
        let declared = Declared { inputs, classes };
        Training { declared, ..network(&[], 1) }.run(&image_data(50))
    };
    assert!(run([Some(36), Some(3)]).is_ok());
    assert_fails(run([Some(784), Some(3)]), "FeatureNumber is 784, but a row of the data has 36");
    assert_fails(run([Some(36), Some(10)]), "CategoryNumber is 10, but the data has 3");
}
