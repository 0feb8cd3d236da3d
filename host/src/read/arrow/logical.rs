//! Types that are stored as bytes or counts, spelled as a text file would have them: UUIDs, pandas'
//! periods and durations.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, StringArray};
use arrow_schema::Field;
use jiff::civil::{DateTime, datetime};
use jiff::{SignedDuration, Span};

pub const UUID: &str = "arrow.uuid";
pub const PERIOD: &str = "pandas.period";

/// The array as text if its field says that it holds UUIDs or periods, and else as it is.
pub fn spelled(array: &ArrayRef, field: &Field) -> Result<ArrayRef, String> {
    let texts: StringArray = match field.extension_type_name() {
        Some(UUID) if let Some(uuids) = array.as_fixed_size_binary_opt() => {
            uuids.iter().map(|bytes| bytes.map(uuid)).collect()
        }
        Some(PERIOD) if let Some(counts) = array.as_primitive_opt::<Int64Type>() => {
            let metadata = field.extension_type_metadata().unwrap_or_default();
            let metadata: serde_json::Value = serde_json::from_str(metadata).unwrap_or_default();
            let frequency = metadata["freq"].as_str().unwrap_or_default();
            let refuse = || {
                let frequency = crate::text::quoted(frequency);
                format!(
                    "its periods of the frequency {frequency} cannot be read; convert them to text"
                )
            };
            let spell = |count| period(count, frequency).ok_or_else(refuse);
            counts.iter().map(|count| count.map(spell).transpose()).collect::<Result<_, _>>()?
        }
        _ => return Ok(array.clone()),
    };
    Ok(Arc::new(texts))
}

fn uuid(bytes: &[u8]) -> String {
    const DIGITS: &[u8] = b"0123456789abcdef";
    let mut text = String::with_capacity(36);
    for (position, &byte) in bytes.iter().enumerate() {
        if matches!(position, 4 | 6 | 8 | 10) {
            text.push('-');
        }
        text.extend([byte >> 4, byte & 15].map(|digit| char::from(DIGITS[usize::from(digit)])));
    }
    text
}

/// A count of `ticks` to the second, as ISO 8601 writes that duration in seconds.
pub fn duration(count: i64, ticks: u64) -> String {
    let sign = if count < 0 { "-" } else { "" };
    let size = count.unsigned_abs();
    let seconds = format!("{}.{:09}", size / ticks, size % ticks * (1_000_000_000 / ticks));
    format!("{sign}PT{}S", seconds.trim_end_matches('0').trim_end_matches('.'))
}

/// The period that is `count` after the first of 1970, as pandas writes it.
fn period(count: i64, frequency: &str) -> Option<String> {
    const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);
    let day = |days: i64| EPOCH.date().checked_add(Span::new().try_days(days).ok()?).ok();
    let moment = |since: SignedDuration| Some(EPOCH.checked_add(since).ok()?.to_string());
    let frequency = frequency.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let (unit, anchor) = frequency.split_once('-').unwrap_or((frequency, ""));
    match unit {
        "Y" | "A" => Some(count.checked_add(1970)?.to_string()),
        "Q" => Some(format!("{}Q{}", 1970 + count.div_euclid(4), count.rem_euclid(4) + 1)),
        "M" => Some(format!("{}-{:02}", 1970 + count.div_euclid(12), count.rem_euclid(12) + 1)),
        "W" => {
            // The week that counts as 1 ends on the first such weekday from Sunday 4 January on.
            let weekdays = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
            let weekday = weekdays.iter().position(|&name| name == anchor)? as i64;
            let last = count.checked_mul(7)?.checked_add(weekday - 4)?;
            Some(format!("{}/{}", day(last.checked_sub(6)?)?, day(last)?))
        }
        "D" => Some(day(count)?.to_string()),
        "h" | "H" => moment(SignedDuration::from_secs(count.checked_mul(3600)?)),
        "min" | "T" => moment(SignedDuration::from_secs(count.checked_mul(60)?)),
        "s" | "S" => moment(SignedDuration::from_secs(count)),
        "ms" | "L" => moment(SignedDuration::from_millis(count)),
        "us" | "U" => moment(SignedDuration::from_micros(count)),
        "ns" | "N" => moment(SignedDuration::from_nanos(count)),
        _ => None,
    }
}
