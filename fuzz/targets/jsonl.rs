#![no_main]

use pairnet::read::Format;

libfuzzer_sys::fuzz_target!(|input: &[u8]| pairnet_fuzz::text(Format::Jsonl, input));
