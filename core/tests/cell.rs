//! From a cell to a value. The rule and the hash are part of the file format.

use pairnet_core::cell::time::Timestamp;
use pairnet_core::cell::{self, Cell, MISSING, Marker, Missing, bins, number};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn value<'a>(cell: impl Into<Cell<'a>>) -> u32 {
    cell.into().category(Missing::default()).unwrap()
}

#[test]
fn values_never_change() {
    let text = b"pairnet \xff".repeat(30);
    let hashes = [0, 1, 3, 4, 8, 16, 17, 48, 49, 200].map(|len| cell::hash(&text[..len]));
    let pinned = [
        0xe2cecdae, 0x67b404a8, 0xb8bffdaa, 0xacc70014, 0x67bb337d, 0xbfd2d31c, 0x67846b9f,
        0xb1e0e4b1, 0xe27d2677, 0xcf2086bb,
    ];
    assert_eq!(hashes, pinned);
    assert_eq!(cell::cross(1, 2), cell::hash(&[1, 0, 0, 0, 2, 0, 0, 0]));
    assert_eq!(bins::value(-3), cell::hash(b" \xfd\xff\xff\xff"));
}

#[test]
fn text_has_one_canonical_spelling() {
    for (text, spelling) in [
        (" a B\t", "a B"),
        ("TRUE", "true"),
        ("False", "false"),
        ("7.0", "7"),
        ("-1.10", "-1.1"),
        ("100", "100"),
        ("007", "007"),
        ("1.5e10", "1.5e10"),
        ("1.2.0", "1.2.0"),
        ("28e55712", "28e55712"),
        ("2024-01-31 00:00:00", "2024-01-31"),
        ("2024-01-31T14:30:00.500+02:00", "2024-01-31T12:30:00.5"),
        ("2024-02-30 12:00:00", "2024-02-30 12:00:00"),
    ] {
        assert_eq!(value(text), cell::hash(spelling.as_bytes()), "{text}");
    }
    assert_eq!([value(" "), value(None::<i32>), value(f64::NAN)], [MISSING; 3]);
}

#[test]
fn a_whole_float_that_has_lost_digits_is_no_category() {
    assert_eq!(value(16_777_215f32), value("16777215"));
    assert!(Cell::Float(16_777_216.0).category(Missing::default()).is_err());
    assert!(Cell::Double(2f64.powi(53)).category(Missing::default()).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4096,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn integers_equal_their_text(signed: i64, unsigned: u64) {
        prop_assert_eq!(value(signed), value(&*signed.to_string()));
        prop_assert_eq!(value(unsigned), value(&*format!("{unsigned}.00")));
    }

    #[test]
    fn floats_equal_their_shortest_text(digits in -9_999_999i32..9_999_999, decimals in 0..12) {
        let double = f64::from(digits) / 10f64.powi(decimals);
        prop_assert_eq!(value(double), value(&*double.to_string()));
        prop_assert_eq!(value(double as f32), value(&*(double as f32).to_string()));
    }

    #[test]
    fn numbers_are_read_as_the_standard_library_reads_them(
        text in "[+-]?[0-9]{1,22}(\\.[0-9]{0,22})?([eE][+-]?[0-9]{1,2})?",
    ) {
let found = number::parse(text.as_bytes()).unwrap();
let exact = text.parse::<f64>().unwrap();
        prop_assert!((found - exact).abs() <= 1e-14 * exact.abs());
    }

    #[test]
    fn timestamps_equal_their_text(seconds in -62_167_219_200i64..253_402_300_800, millis in 0..1000u32) {
        let time = Timestamp::new(seconds, millis * 1_000_000).unwrap();
        let text = Cell::Time(time).spell(|text| String::from_utf8(text.to_vec()).unwrap()).unwrap();
        prop_assert_eq!(Timestamp::parse(text.as_bytes()), Some(time));
        prop_assert_eq!(value(time), value(&*text.replace('T', " ")));
    }

    #[test]
    fn only_the_markers_are_missing(words in prop::collection::vec("[a-c.-]{1,9}", 1..40), count in 0..8usize) {
        let marked = &words[..count.min(words.len())];
        let markers: Vec<_> = marked.iter().map(|word| Marker::new(word)).collect();
        for word in &words {
            let expected = if marked.contains(word) { MISSING } else { value(&**word) };
            prop_assert_eq!(Cell::from(&**word).category(Missing::new(&markers)), Ok(expected));
        }
    }

    #[test]
    fn the_quick_path_for_text_equals_the_rule(text in " ?(tRue|falsE|[-0-9.]{0,18}|[0-9a-zé]{0,18}|2024-01-31[T ]14:30|[ -~]{0,20}) ?") {
        prop_assert_eq!(value(&*text), Cell::from(&*text).spell(cell::hash).unwrap());
    }
}
