//! The back ends that tests run on.

use std::io::Write;
use std::sync::Once;

use pairnet_core::simd::Backend;

/// Every back end that this CPU has. Those that it lacks are named in the output. If
/// `PAIRNET_TEST_BACKENDS` lists some, as in `avx2,wide`, the lack of one of those fails the test.
pub fn backends() -> Vec<Backend> {
    let available: Vec<_> = Backend::available().collect();
    let is_available = |name: &str| available.iter().any(|backend| backend.name() == name);
    if let Ok(required) = std::env::var("PAIRNET_TEST_BACKENDS") {
        for name in required.split(',') {
            assert!(is_available(name), "the back end {name} must be tested, but is not available");
        }
    }
    static NOTICE: Once = Once::new();
    NOTICE.call_once(|| {
        for name in Backend::NAMES.iter().filter(|name| !is_available(name)) {
            // The test harness would hide what `eprintln!` prints in a test that passes.
            std::io::stderr()
                .write_all(
                    format!("NOT TESTED: {name}, which this CPU or build lacks\n").as_bytes(),
                )
                .unwrap();
        }
    });
    available
}
