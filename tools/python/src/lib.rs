//! `pairnet._native`: the host library as Python sees it. `pairnet/_native.pyi` has the types.
//!
//! | File | Job |
//! | --- | --- |
//! | `engine` | One model, behind a lock |
//! | `options` | Keyword arguments as the host's options |
//! | `data` | Files, Arrow streams and arrays as data |
//! | `cells` | Python objects as cells, and dicts as rows |
//! | `labels` | The spellings of classes |
//! | `messages` | The host's messages, with options as Python spells them |
//! | `work` | Threads, the GIL, Ctrl-C and exceptions |

mod cells;
mod data;
mod engine;
mod labels;
mod messages;
mod options;
mod work;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the command, and returns its exit status.
#[pyfunction]
fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| pairnet_cli::run(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        cells::spellings,
        data::{Source, column_position, name_key},
        engine::Engine,
        labels::{spell_pair, usual_pair},
        messages::{option_names, spell_option},
        run_command,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
