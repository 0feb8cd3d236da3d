//! The choice of instruction set for this process.

use pairnet_core::simd::Backend;

use crate::text::{listed, quoted};
use crate::{Error, Result};

/// The back end that `PAIRNET_SIMD` names, or else the fastest that this CPU has.
pub fn backend() -> Result<Backend> {
    let Some(name) = std::env::var_os("PAIRNET_SIMD").filter(|name| !name.is_empty()) else {
        return Ok(Backend::best());
    };
    Backend::available().find(|backend| name.eq_ignore_ascii_case(backend.name())).ok_or_else(
        || {
            let (name, known) =
                (quoted(&name.to_string_lossy()), Backend::available().map(Backend::name));
            Error::usage(format!("PAIRNET_SIMD is {name}, but this CPU has only {}", listed(known)))
        },
    )
}
