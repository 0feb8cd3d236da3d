//! Numbers as spreadsheets show them: with a decimal comma, or with separators between thousands.

use std::collections::BTreeSet;

use pairnet_core::cell::number::{decimal_point, parse};

use super::split::Cuts;
use crate::table::Dialect;

/// How a column writes its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Notation {
    /// The decimal mark: a point or a comma.
    pub mark: u8,
    pub thousands: Thousands,
}

/// Where separators are taken to part thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Thousands {
    /// Only where a fraction follows, as in `1.234,5`.
    BeforeFraction,
    /// In `1.234` and `1.234.567` too, but not in what may be a phone number or an IP address.
    AtPoints,
    /// Wherever they can.
    Always,
}

impl Notation {
    /// That of numbers whose decimal mark is known.
    pub fn with_mark(mark: u8) -> Self {
        Self { mark, thousands: Thousands::Always }
    }

    /// That of a dialect's named mark, or else the one that goes with semicolons between cells.
    pub fn of(dialect: &Dialect) -> Option<Self> {
        if let Some(mark) = dialect.decimal {
            return Some(Self::with_mark(mark));
        }
        let thousands =
            if dialect.pointed_thousands { Thousands::AtPoints } else { Thousands::BeforeFraction };
        (dialect.delimiter == Some(b';')).then_some(Self { mark: b',', thousands })
    }

    /// Writes the plain spelling of `cell` to `plain`, if it is a number that needs another.
    pub fn respell(self, cell: &[u8], plain: &mut Vec<u8>) -> bool {
        let cell = cell.trim_ascii();
        let (sign, mut rest) = cell.split_at(usize::from(matches!(cell, [b'-' | b'+', ..])));
        let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let lead = digits(rest);
        if lead == 0 || lead == rest.len() {
            return false;
        }
        plain.clear();
        plain.extend_from_slice(&cell[..sign.len() + lead]);
        let may_be_grouped = lead <= 3 && rest[0] != b'0';
        rest = &rest[lead..];
        let other = if self.mark == b',' { "." } else { "," };
        let separators = [other, " ", "'", "\u{a0}", "\u{202f}", "’"].map(str::as_bytes);
        let has_points = rest[0] == b'.';
        let mut groups = 0;
        if let Some(separator) = separators.into_iter().find(|it| rest.starts_with(it)) {
            while let Some(group) = rest.strip_prefix(separator).filter(|it| digits(it) == 3) {
                plain.extend_from_slice(&group[..3]);
                rest = &group[3..];
                groups += 1;
            }
        }
        match rest {
            _ if groups > 0 && !may_be_grouped => false,
            [] => match self.thousands {
                Thousands::BeforeFraction => false,
                Thousands::AtPoints => has_points && groups < 3,
                Thousands::Always => true,
            },
            [mark, fraction @ ..] if *mark == self.mark && digits(fraction) > 0 => {
                plain.push(b'.');
                plain.extend_from_slice(fraction);
                plain != cell && parse(plain).is_some()
            }
            _ => false,
        }
    }
}

const POINTED: Notation = Notation { mark: b',', thousands: Thousands::AtPoints };

/// Whether some lines with semicolons between their cells show that `1.234` is no fraction there.
/// They do if they have a number like `1.234,5`; or `1.234` beside `1,5`, and none like `1.5`.
pub(super) fn points_part_thousands(lines: &[u8]) -> bool {
    if memchr::memchr(b',', lines).is_none() || memchr::memchr(b'.', lines).is_none() {
        return false;
    }
    let mut has_comma_fraction = false;
    let mut has_point_fraction = false;
    let mut has_thousands = false;
    let mut plain = Vec::new();
    for cell in lines.split(|byte| matches!(byte, b';' | b'"' | b'\n' | b'\r')) {
        let is_respelled = POINTED.respell(cell, &mut plain);
        if !is_respelled {
            has_point_fraction |= decimal_point(cell.trim_ascii(), b'.').is_some();
            continue;
        }
        match (cell.contains(&b'.'), cell.contains(&b',')) {
            (true, true) => return true,
            (true, false) => has_thousands = true,
            (false, has_comma) => has_comma_fraction |= has_comma,
        }
    }
    has_thousands && has_comma_fraction && !has_point_fraction
}

/// The columns in which some lines with semicolons have a point that parts no thousands, as in
/// `1.5` or `10.0.0.1`.
pub(super) fn columns_with_other_points(lines: &[u8]) -> BTreeSet<usize> {
    let cuts = Cuts::new(lines, b';');
    let mut columns = BTreeSet::new();
    let mut plain = Vec::new();
    for cells in cuts.lines() {
        for (column, cell) in cells.enumerate() {
            let cell = lines[cuts.span(cell..cell + 1)].trim_ascii();
            let cell =
                cell.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(cell);
            let is_numeral = cell.iter().all(|byte| byte.is_ascii_digit() || b"-.".contains(byte));
            if is_numeral && cell.contains(&b'.') && !POINTED.respell(cell, &mut plain) {
                columns.insert(column);
            }
        }
    }
    columns
}

#[cfg(test)]
mod tests {
    use super::*;

    fn respelled(mark: u8, thousands: Thousands, cell: &str) -> Option<String> {
        let mut plain = Vec::new();
        let changed = Notation { mark, thousands }.respell(cell.as_bytes(), &mut plain);
        changed.then(|| String::from_utf8(plain).unwrap())
    }

    #[test]
    fn marks_and_separators_are_made_plain() {
        for (cell, plain) in
            [("-1,5", "-1.5"), ("1,5E-03", "1.5E-03"), ("1.234.567,8", "1234567.8")]
        {
            assert_eq!(respelled(b',', Thousands::BeforeFraction, cell).as_deref(), Some(plain));
        }
        assert_eq!(respelled(b'.', Thousands::Always, "12,345.60").as_deref(), Some("12345.60"));
        assert_eq!(respelled(b',', Thousands::Always, "12\u{a0}345").as_deref(), Some("12345"));
    }

    #[test]
    fn a_lone_point_parts_thousands_only_if_the_user_says_so() {
        assert_eq!(respelled(b',', Thousands::BeforeFraction, "1.234"), None);
        assert_eq!(respelled(b',', Thousands::Always, "1.234").as_deref(), Some("1234"));
    }

    #[test]
    fn a_guess_leaves_addresses_and_phone_numbers_alone() {
        assert_eq!(respelled(b',', Thousands::AtPoints, "1.234.567").as_deref(), Some("1234567"));
        assert_eq!(respelled(b',', Thousands::AtPoints, "10.100.200.123"), None);
        assert_eq!(respelled(b',', Thousands::AtPoints, "612 345 678"), None);
        let lines = b"1.234,5;7.123;10.100.200\n2.000;\"7.12\";10.1.2\n";
        assert_eq!(columns_with_other_points(lines), [1, 2].into());
    }

    #[test]
    fn other_text_is_left_alone() {
        for cell in ["1,2,3", "1,", ",5", "0.123", "1234.567", "10.0.0.1", "31.01.2024", "1,5 kg"] {
            assert_eq!(respelled(b',', Thousands::Always, cell), None, "{cell}");
        }
    }
}
