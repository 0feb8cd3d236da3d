//! What one line of each format says.
//!
//! ```text
//! Vowpal Wabbit  [label [importance]] ['tag]|[namespace[:scale]] feature[:weight] … |…
//! libffm         [label] field:feature:weight …
//! libsvm         [label[:weight]] [qid:query] index:number … [# comment]
//! ```

use pairnet_core::cell::Cell;

use super::words::{Stop, Words};
use super::{Builder, FEATURES, LABEL, TAG};
use crate::flag::FORMAT;
use crate::read::Format;
use crate::table::{Item, decode_name, example_weight, tidy_name};
use crate::text::quoted;

/// Reads one line, or as much of it as comes before what is wrong.
#[inline(always)]
pub(super) fn read_line<'a>(
    format: Format,
    words: &mut Words<'a>,
    row: &mut Builder<'a>,
) -> Result<(), String> {
    match format {
        Format::Vw => vowpal_wabbit(words, row),
        Format::Ffm => indexed_line(words, row, |_| true, ffm_feature),
        _ => indexed_line(words, row, is_plain_index, libsvm_feature),
    }
}

/// The name of the column that a line spells so.
pub(super) fn column_name(format: Format, spelling: &[u8]) -> Result<String, String> {
    let name = match format {
        Format::Vw => spelling,
        _ => index(spelling)?,
    };
    Ok(tidy_name(&decode_name(name)))
}

/// Overwrites the commas that xLearn allows between features. Others, as in `1:0,5`, are errors still.
pub(super) fn commas_to_spaces(format: Format, bytes: &mut [u8]) {
    let colons = match format {
        Format::Ffm => 2,
        Format::Libsvm => 1,
        _ => return,
    };
    let mut start = 0;
    while let Some(len) = memchr::memchr(b',', &bytes[start..]) {
        start += len + 1;
        let next = bytes[start..].split(|&byte| byte == b',' || byte.is_ascii_whitespace()).next();
        let next = next.unwrap_or_default();
        if next.is_empty() || next.iter().filter(|&&byte| byte == b':').count() == colons {
            bytes[start - 1] = b' ';
        }
    }
}

/// Appends the features of a cell that is written as those of a namespace are. A weight that is no
/// number is NaN.
pub(crate) fn push_features<'a>(text: &'a [u8], items: &mut Vec<Item<'a>>) {
    let mut nameless = 0;
    for word in text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()) {
        let (feature, weight) = match memchr::memchr(b':', word) {
            Some(colon) if !is_text(&word[colon + 1..]) => {
                (&word[..colon], feature_weight(&word[colon + 1..]).unwrap_or(f32::NAN))
            }
            _ => (word, 1.0),
        };
        if feature.is_empty() {
            items.push((Cell::Unsigned(nameless), weight));
            nameless += 1;
        } else {
            items.push((Cell::Text(feature), weight));
        }
    }
}

#[inline(never)]
fn vowpal_wabbit<'a>(words: &mut Words<'a>, row: &mut Builder<'a>) -> Result<(), String> {
    let first = words.next();
    let head = words.extend(first, |stop| stop != Stop::Bar);
    if words.stop == Stop::Bar {
        vowpal_wabbit_head(head, row)?;
    } else if Cell::Text(head).number().is_some() {
        row.push(LABEL, head, 1.0);
    } else {
        return Err(format!("the line has no | before its features; for other text, see {FORMAT}"));
    }
    row.read_features(words, |_| true, namespaces)
}

#[inline(never)]
fn namespaces<'a>(words: &mut Words<'a>, row: &mut Builder<'a>) -> Result<(), String> {
    while words.stop == Stop::Bar {
        let namespace = words.next();
        let scale = if words.stop == Stop::Colon { last_number(words)? } else { 1.0 };
        // A namespace becomes a column only once it has a feature.
        let mut column = None;
        let mut nameless = 0;
        while words.stop == Stop::Space {
            let mut feature = words.next();
            let mut weight = scale;
            if words.stop == Stop::Colon {
                let mut whole = words.extend(feature, |stop| stop == Stop::Colon);
                // Vowpal Wabbit passes over spaces after the colon.
                while words.stop == Stop::Space
                    && whole[feature.len() + 1..].trim_ascii().is_empty()
                {
                    whole = words.extend_by_one(whole);
                }
                match whole[feature.len() + 1..].trim_ascii_start() {
                    after if is_text(after) => feature = whole,
                    after => weight *= feature_weight(after)?,
                }
            } else if feature.is_empty() {
                continue;
            }
            let column = match column {
                Some(column) => column,
                None => *column.insert(row.column(namespace)?),
            };
            if feature.is_empty() {
                row.push_number(column, nameless, weight);
                nameless += 1;
            } else {
                row.push(column, feature, weight);
            }
        }
    }
    Ok(())
}

/// Reads what stands before the first bar. The last word is the tag if it touches the bar or starts
/// with an apostrophe; a number that is alone there is the label all the same.
#[inline(always)]
fn vowpal_wabbit_head(mut head: &[u8], row: &mut Builder) -> Result<(), String> {
    // Vowpal Wabbit drops what stands before a tab. If nothing else is there, it is still the label.
    if let Some(tab) = head.iter().position(|&byte| byte == b'\t')
        && !head[tab..].trim_ascii().is_empty()
    {
        head = &head[tab + 1..];
    }
    let mut words = head.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let touches = head.last().is_some_and(|byte| !byte.is_ascii_whitespace());
    if let Some(tag) = words.clone().next_back().filter(|last| touches || last[0] == b'\'') {
        if tag.len() < head.len() || Cell::Text(tag).number().is_none() {
            words.next_back();
        }
        if let text @ [_, ..] = tag.strip_prefix(b"'").unwrap_or(tag) {
            row.push(TAG, text, 1.0);
        }
    }
    if let Some(label) = words.next() {
        row.push(LABEL, label, 1.0);
    }
    if let Some(importance) = words.next() {
        let hint = |cause| format!("{cause}; a tag starts with ' or touches the |");
        row.set_importance(example_weight(Cell::Text(importance)).map_err(hint)?);
    }
    match words.find(|&base| Cell::Text(base).number() != Some(0.0)) {
        None => Ok(()),
        Some(base) => Err(format!(
            "{} follows the label and the importance, but a base prediction cannot be used; leave it out",
            shown(base)
        )),
    }
}

/// The weight after a feature's colon. Vowpal Wabbit takes nothing there for 1, and a sign or a
/// point without digits for 0.
#[inline(always)]
fn feature_weight(after: &[u8]) -> Result<f32, String> {
    match after {
        b"" => Ok(1.0),
        b"-" | b"." | b"-." => Ok(0.0),
        _ => number(after),
    }
}

/// Whether what follows a feature's colon is part of its name, as in `colour:red`.
fn is_text(after: &[u8]) -> bool {
    let is_float = |word: &&[u8]| after.eq_ignore_ascii_case(word);
    after.first().is_some_and(|byte| !byte.is_ascii_digit() && !b"+-.:".contains(byte))
        && ![&b"nan"[..], b"inf", b"infinity"].iter().any(is_float)
}

/// Reads a line of libffm or libsvm, calling `feature` on each word that ends in a colon. A value
/// that passes `is_plain` needs no respelling.
#[inline(never)]
fn indexed_line<'a>(
    words: &mut Words<'a>,
    row: &mut Builder<'a>,
    is_plain: impl Fn(&[u8]) -> bool,
    feature: impl Fn(&'a [u8], &mut Words<'a>, &mut Builder<'a>) -> Result<(), String>,
) -> Result<(), String> {
    let mut labelled = *words;
    let label = labelled.next();
    if matches!(labelled.stop, Stop::Space | Stop::Line) && !label.contains(&b',') {
        row.push(LABEL, label, 1.0);
        *words = labelled;
    } else if labelled.stop == Stop::Colon
        && !label.is_empty()
        && !row.bytes[..words.position()].ends_with(b" ")
        && row.layout.weighted_labels.is_label(label)
    {
        row.push(LABEL, label, 1.0);
        let weight = labelled.next();
        let weight = labelled.extend(weight, |stop| stop != Stop::Space);
        *words = labelled;
        row.set_importance(example_weight(Cell::Text(weight))?);
    } else {
        words.stop = Stop::Space;
    }
    row.read_features(words, is_plain, |words, row| {
        while words.stop != Stop::Line {
            match (words.next(), words.stop) {
                ([b'#', ..], _) => break,
                (word, Stop::Colon) => feature(word, words, row)?,
                ([], Stop::Space | Stop::Line) => {}
                (word, _) => return Err(malformed(word, words, row)),
            }
        }
        Ok(())
    })
}

#[inline(always)]
fn ffm_feature<'a>(
    field: &'a [u8],
    words: &mut Words<'a>,
    row: &mut Builder<'a>,
) -> Result<(), String> {
    let feature = words.next();
    if words.stop != Stop::Colon || feature.is_empty() {
        return Err(malformed(feature, words, row));
    }
    let column = row.column(field)?;
    row.push(column, feature, last_number(words)?);
    Ok(())
}

#[inline(always)]
fn libsvm_feature<'a>(
    name: &'a [u8],
    words: &mut Words<'a>,
    row: &mut Builder<'a>,
) -> Result<(), String> {
    let text = words.next();
    match name {
        _ if text.is_empty() || matches!(words.stop, Stop::Colon | Stop::Bar) => {
            return Err(malformed(text, words, row));
        }
        b"qid" => row.push(TAG, text, 1.0),
        _ => row.push(FEATURES, index(name)?, number(text)?),
    }
    Ok(())
}

/// The error for the feature of which `word`, the last one read, is a part.
#[cold]
fn malformed<'a>(word: &'a [u8], words: &mut Words<'a>, row: &Builder) -> String {
    let rest = words.extend(word, |stop| stop != Stop::Space);
    let end = rest.as_ptr().addr() - row.bytes.as_ptr().addr() + rest.len();
    let whole = row.bytes[..end].rsplit(u8::is_ascii_whitespace).next().unwrap_or_default();
    let shape =
        if row.layout.format == Format::Ffm { "field:feature:weight" } else { "index:number" };
    format!("{} is not of the form {shape}; is the line cut short, or see {FORMAT}", shown(whole))
}

/// The number with which a feature or a namespace's name ends.
#[inline(always)]
fn last_number(words: &mut Words) -> Result<f32, String> {
    let word = words.next();
    number(words.extend(word, |stop| stop == Stop::Colon))
}

#[inline(always)]
fn number(text: &[u8]) -> Result<f32, String> {
    if text == b"1" {
        return Ok(1.0);
    }
    let refuse = || format!("{} follows a colon, but is not a finite number", shown(text));
    Cell::Text(text).number().ok_or_else(refuse)
}

/// Whether text is an index just as [`index`] gives it.
#[inline(always)]
fn is_plain_index(text: &[u8]) -> bool {
    text[0] != b'0' && text.iter().fold(true, |so_far, byte| so_far & byte.is_ascii_digit())
}

/// The digits of an index, without zeros in front.
#[inline(always)]
fn index(text: &[u8]) -> Result<&[u8], String> {
    if text.is_empty() || !text.iter().all(u8::is_ascii_digit) {
        return Err(format!("{} stands before a colon, but is not a whole number", shown(text)));
    }
    Ok(&text[text.iter().position(|&digit| digit != b'0').unwrap_or(text.len() - 1)..])
}

fn shown(text: &[u8]) -> String {
    quoted(&String::from_utf8_lossy(text))
}
