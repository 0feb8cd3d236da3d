//! The dense networks through the real binary.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// The exit status, standard output and standard error of a command line, run in `folder`.
fn run(folder: &Path, line: &str) -> (i32, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_pairnet"))
        .args(line.split(' '))
        .current_dir(folder)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// `set/images` and `set/labels`: 90 images of three pixels, in which the class is the bright one.
fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let labels = (0..90u8).map(|row| row % 3);
    let pixels =
        labels.clone().flat_map(|label| [0, 1, 2].map(|at| if at == label { 255 } else { 9 }));
    let config = r#"<Configuration>
        <DataSetting>
            <TrainingData path="images" labelFile="labels"/><ValidateData path="images" labelFile="labels"/>
        </DataSetting>
        <ModelSetting type="lr" savePath="saved.txt">
            <TrainEpoch>7</TrainEpoch><LearningRate>2</LearningRate><BatchSize>8</BatchSize>
        </ModelSetting>
    </Configuration>"#;
    std::fs::create_dir(folder.path().join("set")).unwrap();
    for (name, content) in [
        ("images", [0, 0, 8, 2, 0, 0, 0, 90, 0, 0, 0, 3].into_iter().chain(pixels).collect()),
        ("labels", [0, 0, 8, 1, 0, 0, 0, 90].into_iter().chain(labels).collect()),
        ("run.xml", Vec::from(config)),
    ] {
        std::fs::write(folder.path().join("set").join(name), content).unwrap();
    }
    folder
}

#[test]
fn a_configuration_trains_a_model_that_every_command_takes() {
    let folder = folder();
    let run = |line: &str| run(folder.path(), line);
    let (status, _, progress) = run("train --config set/run.xml");
    assert_eq!(status, 0, "{progress}");
    assert_eq!(
        progress
            .lines()
            .filter(|line| line.starts_with("epoch ") && line.contains("accuracy"))
            .count(),
        7
    );

    let evaluation = run("eval set/saved.txt set/images --label-file set/labels").1;
    assert!(
        evaluation.contains("precision  recall") && evaluation.contains("  0   0  30"),
        "{evaluation}"
    );
    let json = |line| serde_json::from_str::<Value>(&run(line).1).unwrap();
    assert_eq!(
        json("eval set/saved.txt set/images --label-file set/labels --json")["accuracy"],
        1.0
    );
    assert_eq!(json("info set/saved.txt --json")["kind"], "softmax");
    assert_eq!(run("predict set/saved.txt set/images").1, "0\n1\n2\n".repeat(30));
    let probabilities = run("predict set/saved.txt set/images --proba").1;
    let first: Vec<f32> =
        probabilities.lines().next().unwrap().split(',').map(|x| x.parse().unwrap()).collect();
    assert!(first.len() == 3 && first[0] > 0.9 && (first.iter().sum::<f32>() - 1.0).abs() < 1e-6);
    assert!(
        run("predict set/saved.txt set/images --proba --with-columns 2")
            .1
            .starts_with("2,p(0),p(1),p(2),prediction\n9,0.9")
    );

    assert_eq!(run("train --config set/run.xml --epochs 3 -o part").0, 0);
    assert_eq!(
        run("train set/images --label-file set/labels --resume part --epochs 4 -o part").0,
        0
    );
    let read = |name| std::fs::read(folder.path().join(name)).unwrap();
    assert!(read("part") == read("set/saved.txt"));
}

#[test]
fn options_that_do_not_fit_are_usage_errors_and_no_input_is_overwritten() {
    let folder = folder();
    assert_eq!(run(folder.path(), "train --config set/run.xml").0, 0);
    for (options, words) in [
        ("--hidden 5", "--kind mlp"),
        ("--kind softmax --hidden 5", "no hidden layers"),
        ("--kind mlp --hidden 5,0", "no empty layer"),
        ("--kind mlp --batch-size 0", "batch size"),
        ("--kind mlp --width 4", "not for dense networks"),
        ("--kind mlp --cross 1,2", "takes only --label"),
        ("--kind mlp --optimizer ftrl", "adam, sgd, momentum"),
        ("--kind mlp --valid set/images", "--valid-label-file"),
        ("--kind mlp --resume set/saved.txt", "--kind contradicts"),
        ("--resume set/saved.txt --optimizer adam", "--optimizer contradicts"),
        ("--kind mlp -o set/labels", "is being read as data"),
    ] {
        let (status, _, error) =
            run(folder.path(), &format!("train set/images --label-file set/labels {options}"));
        assert!(status == 2 && error.contains(words), "{options}: {status} {error}");
    }
    assert_eq!(run(folder.path(), "train --config set/run.xml -o set/run.xml").0, 2);
}

#[test]
fn images_or_a_configuration_given_as_plain_data_are_told_the_way() {
    let folder = folder();
    for (line, words) in [
        ("train set/run.xml", "with --config"),
        ("train set/images --format idx", "--kind mlp --label-file"),
    ] {
        let (status, _, error) = run(folder.path(), line);
        assert!(status == 2 && error.contains(words), "{line}: {status} {error}");
    }
}

#[test]
fn a_configurations_data_is_read_as_the_options_say() {
    let folder = folder();
    let config = r#"<Configuration><ModelSetting type="lr"/><DataSetting>
        <TrainingData path="rows.csv"/><ValidateData path="rows.csv"/>
    </DataSetting></Configuration>"#;
    std::fs::write(folder.path().join("table.xml"), config).unwrap();
    std::fs::write(folder.path().join("rows.csv"), "x,y\n1,a\nbig,a\n2,b\n").unwrap();
    assert_eq!(run(folder.path(), "train --config table.xml").0, 1);
    let (status, _, said) = run(folder.path(), "train --config table.xml --skip-bad-rows");
    assert!(status == 0 && said.contains("skipped 2 bad rows"), "{said}");
}

#[test]
fn a_zero_that_means_missing_is_still_a_label() {
    let folder = folder();
    std::fs::write(folder.path().join("rows.csv"), "x,y\n0,0\n5,1\n4,0\n").unwrap();
    for kind in ["softmax", "logistic"] {
        let (status, _, said) =
            run(folder.path(), &format!("train rows.csv --missing 0 --kind {kind}"));
        assert_eq!(status, 0, "{said}");
    }
}
