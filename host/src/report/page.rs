//! Filling in the template, `page.html`.

use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;

use super::chart::Chart;
use super::figures::Measure;
use crate::explain::{Importance, ValueEffects};
use crate::info::Info;
use crate::model::score::Evaluation;
use crate::target::Target;

/// All that the template shows.
#[derive(Serialize)]
pub(super) struct Page<'a> {
    pub title: &'a str,
    /// The kind of model, in words.
    pub kind: &'static str,
    /// What a logit is to this model, in words.
    pub scale: &'static str,
    pub info: &'a Info,
    pub target: &'a Target,
    pub warnings: Vec<String>,
    pub evaluation: &'a Evaluation,
    pub measures: Vec<Measure>,
    pub charts: Vec<Chart>,
    /// The positions of the classes to show.
    pub classes: Vec<usize>,
    pub importance: Option<Importance>,
    pub heat_map: Option<String>,
    pub values: Option<ValueEffects>,
    pub most_ranked: usize,
}

impl Page<'_> {
    pub fn render(&self) -> String {
        let mut environment = Environment::new();
        environment.add_global("style", include_str!("page.css"));
        environment.add_filter("count", count);
        environment.add_filter("figure", figure);
        environment.add_filter("percent_of", percent_of);
        // The name's ending is what turns escaping on.
        environment
            .render_named_str("page.html", include_str!("page.html"), Serde(self))
            .expect("the template fits the page")
    }
}

/// A count, with commas between its thousands.
fn count(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// A number with so many `decimals`, or else with four, and fewer if it is large.
fn figure(number: Option<f64>, decimals: Option<usize>) -> String {
    let Some(number) = number else { return "–".to_owned() };
    let whole_digits = number.abs().max(1.0).log10() as usize + 1;
    let decimals = decimals.unwrap_or(5usize.saturating_sub(whole_digits));
    format!("{number:.decimals$}").replace('-', "−")
}

fn percent_of(part: f64, whole: f64) -> String {
    let percent = 100.0 * part / whole.max(f64::MIN_POSITIVE);
    let decimals = if percent < 1.0 { 2 } else { 1 };
    format!("{percent:.decimals$}%")
}
