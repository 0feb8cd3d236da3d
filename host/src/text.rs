//! Users' text and numbers, written out so that they stay what they are.

use pairnet_core::cell::Cell;

/// `text` with its control characters escaped, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let escape =
        |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(escape).collect()
}

/// A name or a cell as a message shows it: printable, in quotes, and cut short if long.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("'{}…'", printable(&text[..end])),
        None => format!("'{}'", printable(text)),
    }
}

/// Names as a message lists them.
pub fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const MOST: usize = 50;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(MOST).map(|name| quoted(name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `text` as one word of a shell command, for flags that users are invited to paste.
pub fn shell_word(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "_-.,:=+/@".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        text.to_owned()
    } else {
        format!("'{}'", printable(text).replace('\'', r"'\''"))
    }
}

/// A cell's canonical spelling. A float too large to be exact has none, and is shown as a number.
pub fn spelling(cell: Cell) -> String {
    let text = |spelling: &[u8]| String::from_utf8_lossy(spelling).into_owned();
    cell.spell(text).unwrap_or_else(|_| match cell {
        Cell::Double(number) => format!("{number:e}"),
        _ => cell.number().unwrap_or(f32::INFINITY).to_string(),
    })
}

/// A number of bytes, to three digits.
pub fn bytes(count: u64) -> String {
    let units = ["bytes", "kB", "MB", "GB", "TB", "PB", "EB"];
    let power = count.max(1).ilog(1000);
    let size = count as f64 / 1000f64.powi(power as i32);
    let decimals = if power == 0 { 0 } else { 2 - (size as u64).ilog10() as usize };
    format!("{size:.decimals$} {}", units[power as usize])
}

/// Appends the shortest digits that read back as `number`.
#[inline]
pub fn push_float(out: &mut Vec<u8>, number: f32) {
    out.extend_from_slice(zmij::Buffer::new().format(number).as_bytes());
}

/// Whether a spreadsheet could run this text. It takes `+`, `-` and `@` for the start of a formula too,
/// but a formula that calls or fetches anything needs more signs than ids and numbers have.
fn is_formula(text: &[u8]) -> bool {
    let is_plain =
        |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_-.@ ".contains(byte);
    match text.trim_ascii() {
        [b'=', _, ..] => true,
        [b'+' | b'-' | b'@', rest @ ..] => {
            // Ids in base 64 end in padding.
            let mut unpadded = rest.iter().rev().skip_while(|&&byte| byte == b'=');
            !unpadded.all(is_plain) && Cell::Text(text).number().is_none()
        }
        _ => false,
    }
}

/// Appends one CSV cell. Text that a spreadsheet could run as a formula gets an apostrophe in front.
pub fn push_csv_cell(out: &mut Vec<u8>, text: &[u8]) {
    push_delimited_cell(out, text, b',');
}

/// The same with any delimiter. Returns whether the cell got an apostrophe.
pub(crate) fn push_delimited_cell(out: &mut Vec<u8>, text: &[u8], delimiter: u8) -> bool {
    let is_formula = is_formula(text);
    let needs_quotes = text.iter().any(|byte| [delimiter, b'"', b'\n', b'\r'].contains(byte));
    let quote: &[u8] = if needs_quotes { b"\"" } else { b"" };
    out.extend_from_slice(quote);
    if is_formula {
        out.push(b'\'');
    }
    for part in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(part);
        if part.ends_with(b"\"") {
            out.push(b'"');
        }
    }
    out.extend_from_slice(quote);
    is_formula
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csv_cells_stay_text() {
        let cell = |text: &str| {
            let mut out = Vec::new();
            push_csv_cell(&mut out, text.as_bytes());
            String::from_utf8(out).unwrap()
        };
        assert_eq!(cell("5\" disk, used"), "\"5\"\" disk, used\"");
        for formula in ["=A1", "@SUM(A1)", "-2+3", "+cmd|' /C calc'!A0", "\t=1", "-[b]s!A1"] {
            assert_eq!(cell(formula), format!("'{formula}"));
        }
        for plain in ["-1.5", "-1e+5", "-", "=", "-Xy3_k", "@bob", "@zoë", "+44 20-7946", "-Xy3=="]
        {
            assert_eq!(cell(plain), plain);
        }
    }

    #[test]
    fn names_cannot_steer_a_terminal_or_a_shell() {
        assert_eq!(quoted("a\x1b[2J"), r"'a\u{1b}[2J'");
        assert_eq!(shell_word("it's $(x)"), r"'it'\''s $(x)'");
    }

    #[test]
    fn sizes_have_three_digits() {
        assert_eq!(
            [0, 999, 1234, 56_780_000].map(bytes),
            ["0 bytes", "999 bytes", "1.23 kB", "56.8 MB"]
        );
    }
}
