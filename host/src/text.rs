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

/// Appends one CSV cell. Text that a spreadsheet would run as a formula gets an apostrophe in front.
pub fn push_csv_cell(out: &mut Vec<u8>, text: &[u8]) {
    let is_formula =
        matches!(text, [b'=' | b'+' | b'-' | b'@', _, ..]) && Cell::Text(text).number().is_none();
    let needs_quotes = text.iter().any(|byte| b",\"\n\r".contains(byte));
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
        assert_eq!(cell("=SUM(A1)"), "'=SUM(A1)");
        assert_eq!((cell("-1.5"), cell("-")), ("-1.5".into(), "-".into()));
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
