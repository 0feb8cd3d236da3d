#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| pairnet_fuzz::packed(input));
