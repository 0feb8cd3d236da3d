//! Parsing a configuration's XML into a list of elements.
//!
//! Names match in any letter case. An element or attribute that is not known is an error, since a
//! misspelt one would otherwise change the run in silence.

use std::collections::BTreeMap;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use crate::text::quoted;

/// How deep a configuration's elements can nest: `Configuration`, a group of settings, and a setting.
pub const MAX_NESTING: usize = 3;

/// Each element, the one that holds it, and its attributes.
const ELEMENTS: [(&str, &str, &[&str]); 11] = [
    ("Configuration", "", &[]),
    ("DataSetting", "Configuration", &[]),
    ("CategoryNumber", "DataSetting", &[]),
    ("FeatureNumber", "DataSetting", &[]),
    ("TrainingData", "DataSetting", &["path", "labelFile"]),
    ("ValidateData", "DataSetting", &["path", "labelFile"]),
    ("ModelSetting", "Configuration", &["type", "savePath"]),
    ("TrainEpoch", "ModelSetting", &[]),
    ("LearningRate", "ModelSetting", &[]),
    ("BatchSize", "ModelSetting", &[]),
    ("hiddenLayer", "ModelSetting", &["size"]),
];

/// What is wrong with a configuration.
pub(super) struct Fault {
    /// Where in its text, in bytes.
    pub offset: usize,
    pub cause: String,
}

pub(super) type Parsed<T> = Result<T, Fault>;

pub(super) struct Element {
    /// Its name, as `ELEMENTS` spells it.
    pub name: &'static str,
    pub text: String,
    offset: usize,
    attributes: BTreeMap<&'static str, String>,
}

/// All elements, in the order in which they open.
pub(super) fn parse(text: &[u8]) -> Parsed<Vec<Element>> {
    let mut reader = Reader::from_reader(text);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().check_end_names = false;
    let mut elements = Vec::<Element>::new();
    let mut open = Vec::<usize>::with_capacity(MAX_NESTING);
    loop {
        let offset = reader.buffer_position() as usize;
        let event = reader.read_event().map_err(|error| Fault {
            offset,
            cause: format!("this is not well-formed XML: {error}"),
        })?;
        let parent = open.last().map(|&at| &mut elements[at]);
        match (event, parent) {
            (Event::Start(tag), parent) => {
                let element = Element::new(&tag, offset, parent.map_or("", |parent| parent.name))?;
                if element.name != "hiddenLayer"
                    && elements.iter().any(|other| other.name == element.name)
                {
                    return Err(element.fault("is there twice"));
                }
                open.push(elements.len());
                elements.push(element);
            }
            (Event::End(tag), Some(parent))
                if tag.local_name().as_ref().eq_ignore_ascii_case(parent.name.as_bytes()) =>
            {
                _ = open.pop()
            }
            (Event::End(_) | Event::Eof, Some(parent)) => {
                return Err(parent.fault("is never closed"));
            }
            (Event::Eof, None) => return Ok(elements),
            (Event::Text(text), Some(parent)) => parent.text += &String::from_utf8_lossy(&text),
            (Event::CData(text), Some(parent)) => parent.text += &String::from_utf8_lossy(&text),
            (Event::Text(text), None) if text.trim_ascii().is_empty() => {}
            (Event::Decl(_) | Event::Comment(_) | Event::PI(_) | Event::DocType(_), _) => {}
            (_, Some(parent)) => return Err(parent.fault("holds an entity; write its text out")),
            (_, None) => {
                let cause =
                    "this is not an XML configuration, which is one <Configuration> element";
                return Err(Fault { offset, cause: cause.to_owned() });
            }
        }
    }
}

/// The name and the attributes of an element, if `parent` can hold it.
fn find_known(given: &str, parent: &str) -> Option<(&'static str, &'static [&'static str])> {
    for (name, its_parent, attributes) in ELEMENTS {
        if its_parent == parent && name.eq_ignore_ascii_case(given) {
            return Some((name, attributes));
        }
    }
    None
}

/// Says which elements `parent` can hold.
fn hint(parent: &str) -> String {
    let children = ELEMENTS.iter().filter(|&&(_, its_parent, _)| its_parent == parent);
    let names: Vec<_> = children.map(|&(name, ..)| name).collect();
    if names.is_empty() {
        format!("<{parent}> holds none, as elements nest at most {MAX_NESTING} deep")
    } else {
        format!("those that can are {}", names.join(", "))
    }
}

impl Element {
    fn new(tag: &BytesStart, offset: usize, parent: &str) -> Parsed<Self> {
        let given = String::from_utf8_lossy(tag.local_name().into_inner());
        let Some((name, names)) = find_known(&given, parent) else {
            let cause =
                format!("the element {} cannot stand here; {}", quoted(&given), hint(parent));
            return Err(Fault { offset, cause });
        };
        let mut element = Self { name, offset, attributes: BTreeMap::new(), text: String::new() };
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| {
                element.fault(&format!(
                    "is not well-formed; are its values in straight quotes? ({error})"
                ))
            })?;
            let key = String::from_utf8_lossy(attribute.key.as_ref());
            // Editors add namespaces and schema locations.
            if key == "xmlns" || key.contains(':') {
                continue;
            }
            let known = names.iter().find(|name| name.eq_ignore_ascii_case(&key));
            let known = known.ok_or_else(|| {
                element.fault(&format!(
                    "has no attribute {}; it takes [{}]",
                    quoted(&key),
                    names.join(", ")
                ))
            })?;
            let value = attribute.decode_and_unescape_value(tag.decoder());
            let value = value.map_err(|error| element.fault(&format!("has a {known} that cannot be read; save the file as UTF-8, and write & as &amp; ({error})")))?;
            if element.attributes.insert(known, value.trim().to_owned()).is_some() {
                return Err(element.fault(&format!("has {known} twice")));
            }
        }
        Ok(element)
    }

    pub fn fault(&self, cause: &str) -> Fault {
        Fault { offset: self.offset, cause: format!("<{}> {cause}", self.name) }
    }

    /// The value of an attribute that must be there.
    pub fn needed(&self, attribute: &str) -> Parsed<&str> {
        let value = self.attributes.get(attribute).filter(|value| !value.is_empty());
        value.map(String::as_str).ok_or_else(|| self.fault(&format!("needs a {attribute}")))
    }
}
