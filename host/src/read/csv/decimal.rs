//! Numbers as spreadsheets show them: with a decimal comma, or with separators between thousands.

use pairnet_core::cell::number::{decimal_point, parse};

/// How a file writes its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Notation {
    /// The decimal mark: a point or a comma.
    pub mark: u8,
    /// Whether the mark is known, and not only likely. Only then is `1.234` taken for thousands.
    pub is_certain: bool,
}

impl Notation {
    /// That of the `named` mark, or else the one that goes with `semicolons` between cells.
    pub fn of(named: Option<u8>, semicolons: bool) -> Option<Self> {
        let mark = named.or(semicolons.then_some(b','))?;
        Some(Self { mark, is_certain: named.is_some() })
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
        let mut is_grouped = false;
        if let Some(separator) = separators.into_iter().find(|it| rest.starts_with(it)) {
            while let Some(group) = rest.strip_prefix(separator).filter(|it| digits(it) == 3) {
                plain.extend_from_slice(&group[..3]);
                rest = &group[3..];
                is_grouped = true;
            }
        }
        match rest {
            _ if is_grouped && !may_be_grouped => false,
            [] => self.is_certain,
            [mark, fraction @ ..] if *mark == self.mark && digits(fraction) > 0 => {
                plain.push(b'.');
                plain.extend_from_slice(fraction);
                plain != cell && parse(plain).is_some()
            }
            _ => false,
        }
    }
}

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
        let is_respelled = Notation { mark: b',', is_certain: true }.respell(cell, &mut plain);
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

#[cfg(test)]
mod tests {
    use super::*;

    fn respelled(mark: u8, is_certain: bool, cell: &str) -> Option<String> {
        let mut plain = Vec::new();
        let changed = Notation { mark, is_certain }.respell(cell.as_bytes(), &mut plain);
        changed.then(|| String::from_utf8(plain).unwrap())
    }

    #[test]
    fn marks_and_separators_are_made_plain() {
        for (cell, plain) in
            [("-1,5", "-1.5"), ("1,5E-03", "1.5E-03"), ("1.234.567,8", "1234567.8")]
        {
            assert_eq!(respelled(b',', false, cell).as_deref(), Some(plain));
        }
        assert_eq!(respelled(b'.', true, "12,345.60").as_deref(), Some("12345.60"));
        assert_eq!(respelled(b',', true, "12\u{a0}345").as_deref(), Some("12345"));
    }

    #[test]
    fn a_lone_point_parts_thousands_only_if_the_user_says_so() {
        assert_eq!(respelled(b',', false, "1.234"), None);
        assert_eq!(respelled(b',', true, "1.234").as_deref(), Some("1234"));
    }

    #[test]
    fn other_text_is_left_alone() {
        for cell in ["1,2,3", "1,", ",5", "0.123", "1234.567", "10.0.0.1", "31.01.2024", "1,5 kg"] {
            assert_eq!(respelled(b',', true, cell), None, "{cell}");
        }
    }
}
