//! Telling XGBoost's `label:weight` at the start of a line from the first feature of a line that
//! has no label.

use crate::read::{CellTest, Expected};

/// Which first words of an input's lines are a label with a weight.
#[derive(Default)]
pub(super) struct WeightedLabels {
    /// Whether the lines have labels at all.
    are_possible: bool,
    /// Whether any of the first lines has one.
    pub are_seen: bool,
    /// Whether text is a label, if the model knows them all.
    accepts: Option<CellTest>,
}

impl WeightedLabels {
    /// Training data has labels. Other data has them if training's had weights, or `first_lines`
    /// make no sense otherwise.
    pub fn of(first_lines: &[u8], expected: &Expected) -> Self {
        let accepts = expected.optional.as_ref().and_then(|label| label.accepts.clone());
        let mut this = Self { are_possible: true, are_seen: false, accepts };
        let mut is_shown = expected.any_name || expected.dialect.weighted_labels;
        for line in first_lines.split(|byte| b"\n\r".contains(byte)) {
            let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            let Some(first) = words.next().filter(|word| word[0] != b'#') else { continue };
            let Some((label, _)) = halves(first) else {
                is_shown = true;
                continue;
            };
            if line[0].is_ascii_whitespace() || !this.is_label(label) {
                continue;
            }
            // No index has a sign, is there twice, or comes after `qid`.
            let next = words.next().and_then(halves).map(|(index, _)| index);
            is_shown |= !label.first().is_some_and(u8::is_ascii_digit)
                || next.is_some_and(|next| next == label || next == b"qid");
            this.are_seen = true;
        }
        this.are_possible = is_shown && !expected.dialect.rules.is_first();
        this.are_seen &= this.are_possible;
        this
    }

    /// Whether this text, before the first colon of a line, is its label.
    #[inline]
    pub fn is_label(&self, text: &[u8]) -> bool {
        self.are_possible
            && text != b"qid"
            && self.accepts.as_ref().is_none_or(|accepts| accepts(&String::from_utf8_lossy(text)))
    }
}

/// The text before and after a word's colon.
fn halves(word: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b':', word).map(|colon| (&word[..colon], &word[colon + 1..]))
}
