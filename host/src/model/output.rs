//! Finding out before a job, and not after, that its output would be lost or would destroy a file.

use std::path::Path;

use super::Model;
use crate::read::Data;
use crate::table::Format;
use crate::text::quoted;
use crate::write::Replacement;
use crate::{Error, Result};

/// Fails if a model cannot be saved at `output`, or would replace data: one of `inputs`, or a file
/// that `-o` has taken from a list of files.
pub fn check_model_output(output: &Path, inputs: &[&Data]) -> Result<()> {
    if output == Path::new("-") {
        return Err(Error::usage("a model is saved to a file, not to standard output"));
    }
    check_output(output, inputs)?;
    if Format::of(output).is_some() && output.is_file() && Model::open(output).is_err() {
        let name = quoted(&output.to_string_lossy());
        return Err(Error::usage(format!(
            "{name} is a data file, not a model; write to another file"
        )));
    }
    Ok(())
}

/// Fails if text cannot be written to `output`, or would replace one of `inputs` or a model.
pub fn check_text_output(output: &Path, inputs: &[&Data]) -> Result<()> {
    if output.is_file() && Model::open(output).is_ok() {
        let name = quoted(&output.to_string_lossy());
        return Err(Error::usage(format!("{name} is a model; write to another file")));
    }
    check_output(output, inputs)
}

fn check_output(output: &Path, inputs: &[&Data]) -> Result<()> {
    for data in inputs {
        data.check_not_at(output)?;
    }
    Replacement::check(output)
}
