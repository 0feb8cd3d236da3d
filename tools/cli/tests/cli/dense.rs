//! The dense networks, and their XML configurations.

use crate::sandbox::{Sandbox, numbers};

const CONFIGURATION: &str = r#"<Configuration>
    <DataSetting>
        <TrainingData path="images" labelFile="labels"/><ValidateData path="images" labelFile="labels"/>
    </DataSetting>
    <ModelSetting type="lr" savePath="saved.txt">
        <TrainEpoch>7</TrainEpoch><LearningRate>2</LearningRate><BatchSize>8</BatchSize>
    </ModelSetting>
</Configuration>"#;

const LABELLED_IMAGES: &str = "set/images --label-file set/labels";

/// A folder `set` with `run.xml`, and 90 `images` of three pixels whose `labels` name the bright one.
fn with_images() -> Sandbox {
    // An IDX header has the type of its numbers, the count of dimensions, and the size of each.
    let mut images = vec![0, 0, 8, 2, 0, 0, 0, 90, 0, 0, 0, 3];
    let mut labels = vec![0, 0, 8, 1, 0, 0, 0, 90];
    for row in 0..90 {
        let label = row % 3;
        labels.push(label);
        images.extend([0, 1, 2].map(|pixel| if pixel == label { 255 } else { 9 }));
    }
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("set")).unwrap();
    sandbox.write("set/images", images);
    sandbox.write("set/labels", labels);
    sandbox.write("set/run.xml", CONFIGURATION);
    sandbox
}

#[test]
fn a_configuration_trains_a_model_that_every_command_takes() {
    let sandbox = with_images();
    let (_, progress) = sandbox.ends(0, "train --config set/run.xml");
    let is_epoch = |line: &&str| line.starts_with("epoch ") && line.contains("accuracy");
    assert_eq!(progress.lines().filter(is_epoch).count(), 7, "{progress}");
    assert_eq!(sandbox.json("info set/saved.txt")["kind"], "softmax");

    let eval = format!("eval set/saved.txt {LABELLED_IMAGES}");
    let evaluation = sandbox.ok(&eval);
    assert!(evaluation.contains("precision  recall"), "{evaluation}");
    assert!(evaluation.contains("  0   0  30"), "{evaluation}");
    assert_eq!(sandbox.measure(&eval, "accuracy"), 1.0);

    assert_eq!(sandbox.ok("predict set/saved.txt set/images"), "0\n1\n2\n".repeat(30));
    let probabilities = sandbox.ok("predict set/saved.txt set/images --proba");
    let first = numbers(&probabilities.lines().next().unwrap().replace(',', "\n"));
    assert_eq!(first.len(), 3);
    assert!(first[0] > 0.9);
    assert!((first.iter().sum::<f64>() - 1.0).abs() < 1e-6);
    let table = sandbox.ok("predict set/saved.txt set/images --proba --with-columns 2");
    assert!(table.starts_with("2,p(0),p(1),p(2),prediction\n9,0.9"), "{table}");
}

#[test]
fn three_epochs_resumed_for_four_more_give_the_bytes_of_seven() {
    let sandbox = with_images();
    sandbox.ok("train --config set/run.xml");
    sandbox.ok("train --config set/run.xml --epochs 3 -o part");
    sandbox.ok(&format!("train {LABELLED_IMAGES} --resume part --epochs 4 -o part"));
    assert!(sandbox.read("part") == sandbox.read("set/saved.txt"));
}

#[test]
fn options_that_do_not_fit_are_usage_errors_and_no_input_is_overwritten() {
    let sandbox = with_images();
    sandbox.ok("train --config set/run.xml");
    for (options, cause) in [
        ("--hidden 5", "--kind mlp"),
        ("--kind softmax --hidden 5", "no hidden layers"),
        ("--kind mlp --hidden 5,0", "no empty layer"),
        ("--kind mlp --batch-size 0", "batch size"),
        ("--kind mlp --width 4", "not for dense networks"),
        ("--kind mlp --cross 1,2", "--cross is not for dense networks"),
        ("--kind mlp --optimizer ftrl", "'adam', 'sgd', 'momentum'"),
        ("--kind mlp --valid set/images", "--valid-label-file"),
        ("--kind mlp --resume set/saved.txt", "--kind contradicts"),
        ("--resume set/saved.txt --optimizer adam", "--optimizer contradicts"),
        ("--kind mlp -o set/labels", "is being read as data"),
    ] {
        sandbox.says(2, &format!("train {LABELLED_IMAGES} {options}"), cause);
    }
    let sparse = "train set/images --valid set/images --valid-label-file set/labels";
    sandbox.says(2, sparse, "--valid-label-file and the other options of dense networks");
    sandbox.says(2, "train --config set/run.xml -o set/run.xml", "write to another file");
    assert_eq!(sandbox.read("set/run.xml"), CONFIGURATION.as_bytes());
    assert_eq!(sandbox.read("set/labels"), with_images().read("set/labels"));
}

#[test]
fn images_or_a_configuration_given_as_plain_data_are_told_the_way() {
    let sandbox = with_images();
    sandbox.says(2, "train set/run.xml", "with --config");
    sandbox.says(2, "train set/images --format idx", "--kind mlp --label-file");
}

#[test]
fn a_configurations_data_is_read_as_the_options_say() {
    let configuration = r#"<Configuration><ModelSetting type="lr"/><DataSetting>
        <TrainingData path="rows.csv"/><ValidateData path="rows.csv"/>
    </DataSetting></Configuration>"#;
    let sandbox = Sandbox::with("table.xml", configuration);
    sandbox.write("rows.csv", "x,y\n1,a\nbig,a\n2,b\n");
    sandbox.says(1, "train --config table.xml", "'big' is not a finite number");
    sandbox.says(0, "train --config table.xml --skip-bad-rows", "skipped 2 bad rows");
}

#[test]
fn a_zero_that_means_missing_is_still_a_label() {
    let sandbox = Sandbox::with("rows.csv", "x,y\n0,0\n5,1\n4,0\n");
    for kind in ["softmax", "logistic"] {
        let report = sandbox.json(&format!("train rows.csv --missing 0 --kind {kind}"));
        assert_eq!(report["rows"], 3, "{kind}");
    }
}
