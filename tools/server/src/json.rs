//! A request's body, parsed into flat lists that borrow its text.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use pairnet::read::json::{Items, Key, Scalar, Value};
use serde::de::{
    DeserializeSeed, Deserializer, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::value::RawValue;

use crate::Limits;
use crate::refusal::{Answer, Refusal};

/// The deepest nesting of arrays and objects. Cells need four levels; the rest is for ignored keys.
const MAX_DEPTH: usize = 32;
/// A context is read again for every row, and may so make the work of this many full bodies.
const CONTEXT_BODIES: usize = 16;
const SHAPE: &str = r#"an object like {"rows": [{"column": "value"}]}"#;

/// A key of a row or of the context, with its value.
pub struct Member<'a> {
    /// `None` for a row that is an array, which is then the value.
    pub key: Option<Cow<'a, str>>,
    pub value: Value<'a>,
}

/// What a request asks.
#[derive(Default)]
pub struct Query<'a> {
    pub members: Vec<Member<'a>>,
    /// The values of all lists, each with its weight.
    pub items: Vec<(Scalar<'a>, f32)>,
    /// Positions in `members`, as are each of `rows`.
    pub context: Range<usize>,
    pub rows: Vec<Range<usize>>,
    /// Whether a dense model is to give every class's probability.
    pub proba: bool,
    /// How many contributions to each row an explanation is to have.
    pub top: Option<usize>,
    /// Whether that was given, but not as a count.
    pub has_bad_top: bool,
    /// The length of the values read so far.
    bytes: usize,
    context_bytes: usize,
    most_rows: usize,
    /// Whether there is anything unread, which alone can be nested deeply.
    has_passed_over: bool,
}

impl<'a> Query<'a> {
    pub fn parse(body: &'a [u8], limits: Limits) -> Answer<Self> {
        let text = str::from_utf8(body).map_err(|error| {
            let at = error.valid_up_to();
            Refusal::bad(format!(
                "the body is not UTF-8 at byte {at}; send JSON in UTF-8, uncompressed"
            ))
        })?;
        let mut query = Self { most_rows: limits.rows.get(), ..Self::default() };
        query.members.reserve(body.len().min(1 << 16) / 16);
        let mut json = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        match json.deserialize_map(Body(&mut query)).and_then(|()| json.end()) {
            Ok(()) if query.has_passed_over && is_too_deep(body) => {
                Err(Refusal::bad(format!("the JSON is nested more than {MAX_DEPTH} deep")))
            }
            Ok(()) => query.check_context(limits).map(|()| query),
            Err(_) if query.len() > query.most_rows => Err(Refusal::too_large(format!(
                "there are more than {} rows; send fewer, or raise --max-rows",
                limits.rows
            ))),
            Err(error) if error.is_data() => Err(Refusal::bad(error)),
            Err(error) => Err(Refusal::bad(format!("the body is not JSON: {error}; send {SHAPE}"))),
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    fn check_context(&self, limits: Limits) -> Answer<()> {
        let most = limits.body.get().saturating_mul(CONTEXT_BODIES);
        if self.context_bytes.saturating_mul(self.len()) <= most {
            return Ok(());
        }
        Err(Refusal::too_large(format!(
            "the context, counted once for each row, has more than {most} bytes; send fewer rows, or raise --max-body"
        )))
    }

    fn value(&mut self, raw: &'a RawValue) -> Value<'a> {
        self.bytes += raw.get().len();
        let value = Value::parse(raw, &mut self.items);
        self.has_passed_over |= matches!(value, Value::Unusable(_));
        value
    }
}

/// `serde_json` sets no limit on what it only passes over, which it does without recursion.
fn is_too_deep(body: &[u8]) -> bool {
    let mut depth = 0;
    let mut in_string = false;
    let mut bytes = body.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            _ if in_string => {}
            b'[' | b'{' if depth == MAX_DEPTH => return true,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

/// Reads the whole body into a query.
struct Body<'q, 'a>(&'q mut Query<'a>);

impl<'a> Visitor<'a> for Body<'_, 'a> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(SHAPE)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        let query = self.0;
        let mut has_rows = false;
        let mut has_context = false;
        while let Some(Key(key)) = map.next_key()? {
            match &*key {
                "rows" if has_rows => return Err(A::Error::duplicate_field("rows")),
                "context" if has_context => return Err(A::Error::duplicate_field("context")),
                "rows" => {
                    map.next_value_seed(Rows(query))?;
                    has_rows = true;
                }
                "context" => {
                    let before = query.bytes;
                    query.context = map.next_value_seed(Members(query))?;
                    if query.members[query.context.clone()]
                        .iter()
                        .any(|member| member.key.is_none())
                    {
                        return Err(A::Error::custom("the context must be an object"));
                    }
                    query.context_bytes = query.bytes - before;
                    has_context = true;
                }
                "proba" => query.proba = map.next_value()?,
                "top" => {
                    // Other routes pass over this key, whatever it holds.
                    let raw: &RawValue = map.next_value()?;
                    query.top = raw.get().parse().ok();
                    query.has_bad_top = query.top.is_none();
                    query.has_passed_over |= query.has_bad_top;
                }
                _ => {
                    map.next_value::<IgnoredAny>()?;
                    query.has_passed_over = true;
                }
            }
        }
        if has_rows {
            Ok(())
        } else {
            Err(A::Error::custom(format!(r#"expected {SHAPE}, but found no "rows""#)))
        }
    }
}

/// Reads the array of rows.
struct Rows<'q, 'a>(&'q mut Query<'a>);

impl<'a> DeserializeSeed<'a> for Rows<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'a> Visitor<'a> for Rows<'_, 'a> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an array of rows")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut rows: A) -> Result<(), A::Error> {
        while let Some(members) = rows.next_element_seed(Members(self.0))? {
            self.0.rows.push(members);
            if self.0.len() > self.0.most_rows {
                return Err(A::Error::custom("too many rows"));
            }
        }
        Ok(())
    }
}

/// Reads one row or the context, and gives the positions of its members. Null has none.
struct Members<'q, 'a>(&'q mut Query<'a>);

impl<'a> DeserializeSeed<'a> for Members<'_, 'a> {
    type Value = Range<usize>;

    fn deserialize<D: Deserializer<'a>>(self, json: D) -> Result<Range<usize>, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Members<'_, 'a> {
    type Value = Range<usize>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(r#"an object like {"column": "value"}"#)
    }

    fn visit_unit<E>(self) -> Result<Range<usize>, E> {
        Ok(0..0)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, cells: A) -> Result<Range<usize>, A::Error> {
        let Query { members, items, .. } = self.0;
        let start = items.len();
        Items(items).visit_seq(cells)?;
        members.push(Member { key: None, value: Value::List(start..items.len()) });
        Ok(members.len() - 1..members.len())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Range<usize>, A::Error> {
        let start = self.0.members.len();
        while let Some((Key(key), raw)) = map.next_entry()? {
            let value = self.0.value(raw);
            self.0.members.push(Member { key: Some(key), value });
        }
        Ok(start..self.0.members.len())
    }
}
