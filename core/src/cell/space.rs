//! The non-breaking space, which spreadsheets and web pages put where people see a space.

/// The non-breaking space in UTF-8.
pub const NON_BREAKING: &[u8] = "\u{a0}".as_bytes();

/// Within longer text than this, a non-breaking space stays, since firmware has no room for a copy.
const LONGEST: usize = 128;

/// Whether some text has one.
#[inline]
pub(super) fn is_in(text: &[u8]) -> bool {
    !text.is_ascii() && text.windows(2).any(|pair| pair == NON_BREAKING)
}

/// Text without the white space and the non-breaking spaces round it.
pub fn trim(mut text: &[u8]) -> &[u8] {
    loop {
        text = text.trim_ascii();
        match text.strip_prefix(NON_BREAKING).or(text.strip_suffix(NON_BREAKING)) {
            Some(shorter) => text = shorter,
            None => return text,
        }
    }
}

/// Calls `with` on the text, trimmed, and with a space for each non-breaking one.
#[inline(never)]
pub(super) fn with_plain_spaces<R>(text: &[u8], with: impl FnOnce(&[u8]) -> R) -> R {
    let mut rest = trim(text);
    if rest.len() > LONGEST || !is_in(rest) {
        return with(rest);
    }
    let mut plain = [0; LONGEST];
    let mut len = 0;
    while let [byte, later @ ..] = rest {
        if let Some(after) = rest.strip_prefix(NON_BREAKING) {
            plain[len] = b' ';
            rest = after;
        } else {
            plain[len] = *byte;
            rest = later;
        }
        len += 1;
    }
    with(&plain[..len])
}
