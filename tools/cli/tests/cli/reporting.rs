//! `pairnet report`.

use crate::sandbox::*;

/// The page for the model `m` on `data.csv`, which must have nothing that runs or loads.
fn page(sandbox: &Sandbox, options: &str) -> String {
    sandbox.ok(&format!("report m data.csv -o page.html {options}"));
    let page = String::from_utf8(sandbox.read("page.html")).unwrap();
    for markup in ["<script", "<img", "<link", "href=", "@import"] {
        assert!(!page.contains(markup), "{markup}");
    }
    page
}

#[test]
fn a_report_has_the_figures_of_eval_and_explain() {
    let sandbox = Sandbox::with("data.csv", clicks(5000, 1));
    sandbox.ok("train data.csv -o m");
    let page = page(&sandbox, "");
    let evaluation = sandbox.json("eval m data.csv");
    let score = &sandbox.json("explain m data.csv")["pairs"][0]["score"];
    for figure in [&evaluation["log_loss"], &evaluation["constant_log_loss"], score] {
        assert!(page.contains(&format!("{:.4}<", number(figure))), "{figure}");
    }
    let best = &sandbox.json("explain m data.csv --values")["combinations"][0]["name"];
    for text in ["5,000 rows", "<title>a × b: ", best.as_str().unwrap()] {
        assert!(page.contains(text), "{text}");
    }
    assert_eq!(page.matches("<figure>").count(), 3);
    assert_eq!(sandbox.ok("report m data.csv -o - --threads 1"), page);
    sandbox.says(2, "report m data.csv -o m", "is a model");
}

#[test]
fn users_text_stays_text() {
    let csv = clicks(2000, 2).replace("v1", "<script>").replacen("label,a", "<img>,<link>", 1);
    let sandbox = Sandbox::with("data.csv", csv);
    sandbox.ok("train data.csv --label <img> -o m");
    let page = page(&sandbox, "--title </title><script>");
    for text in ["&lt;img&gt;", "&lt;link&gt;", "c=&lt;script&gt;"] {
        assert!(page.contains(text), "{text}");
    }
}

#[test]
fn a_dense_model_gets_its_confusion_and_no_fields() {
    let row = |at: usize| format!("{},{}\n", ["ant", "bee", "<script>"][at % 3], at % 3);
    let sandbox =
        Sandbox::with("data.csv", format!("label,x\n{}", String::from_iter((0..600).map(row))));
    sandbox.ok("train data.csv --kind mlp -o m");
    let page = page(&sandbox, "");
    assert_eq!(page.matches(r#"<td class="right"#).count(), 3);
    assert!(page.contains("&lt;script&gt;"));
    assert!(!page.contains("What it relies on"));
}

#[test]
fn amounts_get_their_residuals() {
    let row = |at: usize| format!("{},v{}\n", 100 * (at % 5) + at % 7, at % 5);
    let csv = format!("label,a\n{}", String::from_iter((0..3000).map(row)));
    let sandbox = Sandbox::with("data.csv", csv);
    sandbox.ok("train data.csv --objective regression -o m");
    let page = page(&sandbox, "");
    for text in ["<h3>RMSE</h3>", "<h3>Residuals</h3>", "a=v4"] {
        assert!(page.contains(text), "{text}");
    }
    assert!(!page.contains("NaN"));
}
