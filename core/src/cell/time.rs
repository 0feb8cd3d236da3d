//! Timestamps: their one spelling, and the hour and weekday in them.

use super::Spelling;
use super::number::parse_digits;

const DAY: i64 = 86_400;
/// The days from 0000-03-01, where the calendar's 400-year cycle starts, to 1970-01-01.
const EPOCH: i32 = 719_468;
const DAYS_IN_400_YEARS: i32 = 146_097;

/// A moment in the years 0 to 9999: in UTC if its source gave a zone, else as the clock showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamp {
    day: i32,
    second: u32,
    nanosecond: u32,
}

/// A quick test that is true of all text whose spelling [`Timestamp::parse`] could change.
#[inline(always)]
pub(super) fn may_be_timestamp(text: &[u8]) -> bool {
    text.len() >= 16 && matches!(text.trim_ascii_start(), [_, _, _, _, b'-', _, _, b'-', ..])
}

impl Timestamp {
    /// The moment `seconds` and `nanosecond` after 1970 began, if within the years 0 to 9999.
    pub fn new(seconds: i64, nanosecond: u32) -> Option<Self> {
        let years = -62_167_219_200..253_402_300_800;
        (years.contains(&seconds) && nanosecond < 1_000_000_000).then(|| {
            let since_year_0 = (seconds - years.start) as u64;
            let day = (since_year_0 / DAY as u64) as i32 + (years.start / DAY) as i32;
            Self { day, second: (since_year_0 % DAY as u64) as u32, nanosecond }
        })
    }

    /// A count of seconds, milli-, micro- or nanoseconds since 1970, told apart by its size.
    ///
    /// Only the years 1973 to 2100 are accepted, which no two units share, and which leave out
    /// dates written as digits, such as `20240131` and `202401311200`.
    pub fn from_count(count: i64) -> Option<Self> {
        let mut seconds = u64::try_from(count).ok()?;
        let mut earliest = 100_000_000;
        while seconds >= 4_102_444_800 {
            // Twelve digits would be milliseconds before 2001, but are likelier a date and time.
            seconds /= 1000;
            earliest = 1_000_000_000;
        }
        if seconds < earliest {
            return None;
        }
        Self::new(seconds as i64, 0)
    }

    /// Reads `YYYY-MM-DD`, alone or with `T` or a space and `HH:MM[:SS[.fraction]][zone]`.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let number = |at: usize, len: usize| parse_digits(text.get(at..at + len)?);
        let (date, time) = text.split_at_checked(10)?;
        let year = number(0, 4)?;
        let month = number(5, 2)?;
        let day = number(8, 2)?;
        if date[4] != b'-' || date[7] != b'-' || !(1..=12).contains(&month) {
            return None;
        }
        let days = days_from_civil(year as i32, month, day);
        if civil_from_days(days).2 != day {
            return None;
        }
        let (clock, mut rest) = match time {
            [] => (0, time),
            [b'T' | b' ', _, _, b':', _, _, b':', _, _, rest @ ..] => {
                (clock(number(11, 2)?, number(14, 2)?, number(17, 2)?)?, rest)
            }
            [b'T' | b' ', _, _, b':', _, _, rest @ ..] => {
                (clock(number(11, 2)?, number(14, 2)?, 0)?, rest)
            }
            _ => return None,
        };
        let mut nanosecond = 0;
        if let [b'.', fraction @ ..] = rest {
            let len = fraction.iter().take(9).take_while(|byte| byte.is_ascii_digit()).count();
            nanosecond = parse_digits(&fraction[..len])? * 10u32.pow(9 - len as u32);
            rest = &fraction[len..];
        }
        Self::new(i64::from(days) * DAY + i64::from(clock - zone_offset(rest)?), nanosecond)
    }

    /// The hour, from 0 to 23.
    pub fn hour(self) -> u32 {
        self.second / 3600
    }

    /// The weekday, from 0 for Monday to 6.
    pub fn weekday(self) -> u32 {
        (self.day + 3).rem_euclid(7) as u32
    }

    /// Spells `YYYY-MM-DDTHH:MM:SS.fraction`, less a zero fraction, and less the time at midnight,
    /// so that a date and its first moment are one value.
    pub(super) fn spell(self, out: &mut Spelling) {
        let (year, month, day) = civil_from_days(self.day);
        let parts: [(&[u8], u32, usize); 7] = [
            (b"", year as u32, 4),
            (b"-", month, 2),
            (b"-", day, 2),
            (b"T", self.hour(), 2),
            (b":", self.second / 60 % 60, 2),
            (b":", self.second % 60, 2),
            (b".", self.nanosecond, 9),
        ];
        let shown = match (self.second, self.nanosecond) {
            (0, 0) => 3,
            (_, 0) => 6,
            _ => 7,
        };
        for &(before, number, width) in &parts[..shown] {
            out.push(before);
            out.push_digits(number.into(), width);
        }
        while self.nanosecond > 0 && out.bytes[out.len - 1] == b'0' {
            out.len -= 1;
        }
    }
}

/// The seconds since midnight.
fn clock(hour: u32, minute: u32, second: u32) -> Option<i32> {
    (hour < 24 && minute < 60 && second < 60).then(|| ((hour * 60 + minute) * 60 + second) as i32)
}

/// The seconds by which a zone is ahead of UTC.
fn zone_offset(zone: &[u8]) -> Option<i32> {
    let (sign, hours, minutes) = match *zone {
        [] | [b'Z'] | [b' ', b'U', b'T', b'C'] => return Some(0),
        [sign @ (b'+' | b'-'), a, b] => (sign, [a, b], *b"00"),
        [sign @ (b'+' | b'-'), a, b, c, d] | [sign @ (b'+' | b'-'), a, b, b':', c, d] => {
            (sign, [a, b], [c, d])
        }
        _ => return None,
    };
    let offset = clock(parse_digits(&hours)?, parse_digits(&minutes)?, 0)?;
    Some(if sign == b'-' { -offset } else { offset })
}

// Both conversions count years from March, which puts the leap day last.

fn days_from_civil(year: i32, month: u32, day: u32) -> i32 {
    let year = year - i32::from(month <= 2);
    let day_of_year = ((153 * ((month + 9) % 12) + 2) / 5 + day) as i32 - 1;
    let cycle = year.div_euclid(400);
    let year = year.rem_euclid(400);
    cycle * DAYS_IN_400_YEARS + year * 365 + year / 4 - year / 100 + day_of_year - EPOCH
}

fn civil_from_days(days: i32) -> (i32, u32, u32) {
    let cycle = (days + EPOCH).div_euclid(DAYS_IN_400_YEARS);
    let day = (days + EPOCH).rem_euclid(DAYS_IN_400_YEARS) as u32;
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (year * 365 + year / 4 - year / 100);
    let from_march = (5 * day + 2) / 153;
    let month = (from_march + 2) % 12 + 1;
    (cycle * 400 + year as i32 + i32::from(month <= 2), month, day - (153 * from_march + 2) / 5 + 1)
}
