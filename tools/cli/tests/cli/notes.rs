//! The notes about leaks and unseen values come when they are true, and only then.

use std::fmt::Write;
use std::ops::Range;

use crate::sandbox::Sandbox;

#[test]
fn a_column_that_only_a_rare_class_fills_is_pointed_out() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut csv = "label,app,day,bought_at\n".to_owned();
    for row in 0..60_000 {
        let is_positive = rng.u32(..2000) == 0;
        let time = if is_positive { format!("t{row}") } else { String::new() };
        writeln!(csv, "{},a{},d{},{time}", u8::from(is_positive), rng.u32(..50), row / 900)
            .unwrap();
    }
    let (_, said) = Sandbox::with("log.csv", csv).ends(0, "train log.csv");
    assert!(said.contains("at prediction time: --ignore bought_at"), "{said}");
    assert_eq!(said.matches("decides the label").count(), 1, "{said}");
}

/// A log of 200 rows a day, whose sites have names that start with `site`.
fn log(days: Range<u32>, site: &str) -> String {
    let mut rng = fastrand::Rng::with_seed(days.start.into());
    let mut csv = "label,date,week,site\n".to_owned();
    for day in days {
        for _ in 0..200 {
            let site = format!("{site}{}", rng.u32(..20));
            writeln!(csv, "{},2024-03-{:02},{},{site}", rng.u8(..2), day + 1, day / 7).unwrap();
        }
    }
    csv
}

#[test]
fn a_new_date_or_week_draws_no_warning_but_a_new_spelling_does() {
    let sandbox = Sandbox::with("past.csv", log(0..21, "s"));
    sandbox.ok("train past.csv -o m");
    sandbox.write("next.csv", log(21..22, "s"));
    assert_eq!(sandbox.ends(0, "predict m next.csv").1, "");
    sandbox.write("next.csv", log(21..22, "S"));
    let (_, said) = sandbox.ends(0, "predict m next.csv");
    assert!(said.contains("100% of the values of 'site' are unseen"), "{said}");
    assert_eq!(said.lines().count(), 1, "{said}");
}

/// Lines of ten words, of which so many are `renamed`, and one is never seen again.
fn texts(seed: u64, renamed: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut lines = String::new();
    for _ in 0..2000 {
        write!(lines, "{} |text once{}", rng.u8(..2), rng.u64(..)).unwrap();
        for word in 0..9 {
            let prefix = if word < renamed { "new" } else { "old" };
            write!(lines, " {prefix}{word}_{}", rng.u32(..5)).unwrap();
        }
        lines.push('\n');
    }
    lines
}

#[test]
fn the_share_of_unseen_values_is_of_all_that_a_field_lists() {
    let sandbox = Sandbox::with("past.vw", texts(1, 0));
    sandbox.ok("train past.vw -o m");
    sandbox.write("next.vw", texts(2, 0));
    assert_eq!(sandbox.ends(0, "predict m next.vw").1, "");
    for (renamed, share) in [(9, 100), (4, 50)] {
        sandbox.write("next.vw", texts(2, renamed));
        let warning = format!("{share}% of the values of 'text' are unseen, against 10%");
        sandbox.says(0, "predict m next.vw", &warning);
    }
}

#[test]
fn rows_of_no_weight_count_for_no_note() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut csv = "label,a,leak,w\n".to_owned();
    for _ in 0..1000 {
        let label = rng.u8(..2);
        writeln!(csv, "{label},a{},k{label},1", rng.u32(..5)).unwrap();
        writeln!(csv, "{label},b{},k{},0", rng.u64(..), 1 - label).unwrap();
    }
    let sandbox = Sandbox::with("rows.csv", csv);
    sandbox.says(0, "train rows.csv --weight w -o m", "'leak' all but decides the label");
    sandbox.write("next.csv", format!("a,leak\n{}", "new,k0\n".repeat(50)));
    sandbox.says(0, "predict m next.csv", "of 'a' are unseen, against 0%");
}
