//! The host's messages, with each option written as a Python user would type it.

use pairnet::{Message, flag};
use pyo3::prelude::*;

/// The options that Python has nothing like.
const COMMAND_ONLY: &[&str] = &["config", "context", "learn", "predictions", "with-columns"];

/// The text of a message.
pub fn text(message: &Message) -> String {
    message.spelled(spell_option)
}

/// The text of each message.
pub fn texts(messages: impl IntoIterator<Item = Message>) -> Vec<String> {
    messages.into_iter().map(|message| text(&message)).collect()
}

/// The command's name for each option that a message can have.
#[pyfunction]
pub fn option_names() -> Vec<&'static str> {
    flag::ALL.iter().map(|option| option.name()).collect()
}

/// What Python has for the command's option `name`, with a `value` to give it.
#[pyfunction]
pub fn spell_option(name: &str, value: Option<&str>) -> String {
    match name {
        "kind" => estimator(value).to_owned(),
        "objective" => match value {
            Some(name @ ("regression" | "poisson")) => {
                format!("PairNetRegressor(objective='{name}')")
            }
            Some(name) => format!("PairNetClassifier(objective='{name}')"),
            None => "`objective`".to_owned(),
        },
        "resume" => "`partial_fit`".to_owned(),
        "shuffle" => "shuffle=True".to_owned(),
        "no-shuffle" => "shuffle=False".to_owned(),
        "allow-sorted" => "allow_sorted=True".to_owned(),
        "force" => "force=True".to_owned(),
        "valid-label-file" => "eval_set=Files(label_file=...)".to_owned(),
        "no-header" => "Files(no_header=True)".to_owned(),
        "skip-bad-rows" => "Files(skip_bad_rows=True)".to_owned(),
        "columns" | "decimal" | "delimiter" | "format" | "label-file" => {
            let value = value.map_or("...".to_owned(), |value| literal(name, value));
            format!("Files({}={value})", keyword(name))
        }
        _ if COMMAND_ONLY.contains(&name) => format!("the command's --{name}"),
        _ => match value {
            Some(value) => format!("{}={}", keyword(name), literal(name, value)),
            None => format!("`{}`", keyword(name)),
        },
    }
}

fn estimator(kind: Option<&str>) -> &'static str {
    match kind {
        Some("pairs") => "PairNetClassifier",
        Some("logistic") => "LogisticClassifier",
        Some("softmax") => "MLPClassifier(hidden=())",
        Some("mlp") => "MLPClassifier",
        _ => "the estimator's class",
    }
}

/// The name of the argument that stands for an option.
fn keyword(name: &str) -> String {
    match name {
        "label" => "y",
        "weight" => "sample_weight",
        "seed" => "random_state",
        "use" => "only",
        "valid" => "eval_set",
        "cross" => "crosses",
        "interaction" => "interactions",
        "pair" => "pairs",
        _ => name,
    }
    .replace('-', "_")
}

/// The value of the option `name` as a Python expression.
fn literal(name: &str, value: &str) -> String {
    match name {
        "categorical" | "columns" | "ignore" | "missing" | "numeric" | "use" => {
            format!("[{}]", string(value))
        }
        "cross" | "interaction" | "pair" => {
            let columns: Vec<_> = value.split(',').map(string).collect();
            format!("[({})]", columns.join(", "))
        }
        "multi" | "time" | "value-weights" => match value.split_once('=') {
            Some((column, text)) => format!("{{{}: {}}}", string(column), string(text)),
            None => format!("[{}]", string(value)),
        },
        "hidden" => format!("[{value}]"),
        // A column's name is text, even if it is all digits.
        "label" | "weight" => string(value),
        _ if value.parse().is_ok_and(f64::is_finite) => value.to_owned(),
        _ => string(value),
    }
}

fn string(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}
