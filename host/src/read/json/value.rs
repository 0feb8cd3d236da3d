//! From a JSON value to a cell or a list: the rule for JSON lines and for a server's requests.
//!
//! A number is kept as it is written, since a cell hashes from its spelling and a float would lose
//! the end of a long id.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use pairnet_core::cell::Cell;
use serde::Deserialize;
use serde::de::{Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

const NOT_UNICODE: &str = "the text has half of a surrogate pair";

/// An object's key, borrowed unless it has escapes.
#[derive(Deserialize)]
pub struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// A string, a number or a truth value as text, or null.
pub struct Scalar<'a>(pub(super) Option<Cow<'a, str>>);

impl<'a> Scalar<'a> {
    fn parse(raw: &'a RawValue) -> Result<Self, &'static str> {
        let text = raw.get();
        Ok(Self(match text.as_bytes() {
            [b'[' | b'{', ..] => return Err("a list cannot hold arrays or objects"),
            b"null" => None,
            [b'"', inner @ .., _] if !inner.contains(&b'\\') => {
                Some(text[1..text.len() - 1].into())
            }
            [b'"', ..] => Some(Cow::Owned(serde_json::from_str(text).map_err(|_| NOT_UNICODE)?)),
            _ => Some(text.into()),
        }))
    }

    /// It as a cell.
    #[inline]
    pub fn cell(&self) -> Cell<'_> {
        self.0.as_deref().into()
    }
}

/// What a key gives its column.
pub enum Value<'a> {
    /// One cell.
    One(Scalar<'a>),
    /// Positions among the items of all lists.
    List(Range<usize>),
    /// Why it is no cell, which matters only if its key names a column that is used.
    Unusable(&'static str),
}

impl<'a> Value<'a> {
    /// Reads a value, appending to `items` those of a list, each with its weight.
    pub fn parse(raw: &'a RawValue, items: &mut Vec<(Scalar<'a>, f32)>) -> Self {
        let start = items.len();
        let mut json = serde_json::Deserializer::from_str(raw.get());
        let listed = match raw.get().as_bytes() {
            [b'[', ..] => json.deserialize_seq(Items(items)),
            [b'{', ..] => json.deserialize_map(Items(items)),
            _ => return Scalar::parse(raw).map_or_else(Self::Unusable, Self::One),
        };
        match listed {
            Ok(()) => Self::List(start..items.len()),
            Err(_) => Self::Unusable(
                r#"several values are written as ["a", "b"], or with weights as {"a": 0.7, "b": 0.3}"#,
            ),
        }
    }
}

/// Reads an array of values, or an object that gives each its weight.
pub struct Items<'q, 'a>(pub &'q mut Vec<(Scalar<'a>, f32)>);

impl<'a> Visitor<'a> for Items<'_, 'a> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut values: A) -> Result<(), A::Error> {
        while let Some(raw) = values.next_element()? {
            self.0.push((Scalar::parse(raw).map_err(A::Error::custom)?, 1.0));
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((Key(value), raw)) = map.next_entry()? {
            let weight = Scalar::parse(raw).ok().and_then(|weight| weight.cell().number());
            let weight = weight.ok_or_else(|| A::Error::custom("no weight"))?;
            self.0.push((Scalar(Some(value)), weight));
        }
        Ok(())
    }
}
