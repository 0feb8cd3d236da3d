//! Models that a release has written. Every later release must open them, whole, so these files are
//! never written again; a new format version adds a folder.

use crate::sandbox::Sandbox;

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1");
const LEARNERS: [&str; 7] = ["pairs", "relu", "triples", "logistic", "ftrl", "softmax", "mlp"];
const EXPORTS: [&str; 4] =
    ["pairs-export-f32", "pairs-export-i8", "mlp-export-f32", "mlp-export-i8"];

#[test]
fn released_models_predict_as_they_did_and_go_on_learning() {
    let fixture = |name: &str| std::fs::read(format!("{VERSION_1}/{name}")).unwrap();
    let numbers = |text: &str| {
        Vec::from_iter(text.trim().split([',', '\n']).map(|number| number.parse::<f64>().unwrap()))
    };
    let sandbox = Sandbox::with("rows.csv", fixture("rows.csv"));
    for name in LEARNERS.into_iter().chain(EXPORTS) {
        sandbox.write("model", fixture(&format!("{name}.pnet")));
        let found = numbers(&sandbox.ok("predict model rows.csv --proba"));
        let expected = numbers(str::from_utf8(&fixture(&format!("{name}.txt"))).unwrap());
        assert_eq!(found.len(), expected.len(), "{name}");
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{name}");
        if LEARNERS.contains(&name) {
            sandbox.ok("train rows.csv --resume model -o model --epochs 1");
        } else {
            sandbox.says(1, "train rows.csv --resume model", "lacks the training state");
        }
    }
}
