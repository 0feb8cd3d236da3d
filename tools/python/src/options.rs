//! An estimator's parameters, which cross as JSON, as the host's options.

use pairnet::{Error, Result, Training};
use serde_json::{Map, Value, json};

/// Reads the options. An error names the parameter that is at fault.
pub fn parse(json: &str) -> Result<Training> {
    serde_json::from_str(json)
        .map_err(|error| Error::usage(bad_parameter(json).unwrap_or_else(|| error.to_string())))
}

/// Serde does not say which key had a bad value, so this tries each one alone.
fn bad_parameter(json: &str) -> Option<String> {
    let options: Map<String, Value> = serde_json::from_str(json).ok()?;
    for (name, value) in options {
        if let Err(error) = serde_json::from_value::<Training>(json!({ &name: value })) {
            let parameter = if name == "seed" { "random_state" } else { &name };
            return Some(format!("the parameter {parameter}: {error}"));
        }
    }
    None
}
