//! The XML configuration: data, network and schedule of a dense model, in one file.
//!
//! Names match in any letter case. An element or attribute that is not known is an error, since a
//! misspelt one would otherwise change the run in silence.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use crate::options::{Activation, Declared, Kind, Optimizer, Training};
use crate::read::{Data, ReadOptions};
use crate::text::{bytes, printable, quoted};
use crate::{Error, Result};

/// The longest configuration, in bytes.
pub const MAX_CONFIG: usize = 1_000_000;
/// How deep its elements can nest: `Configuration`, a group of settings, and a setting.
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

/// What a configuration asks for.
#[derive(Clone)]
pub struct Config {
    /// The data to learn from.
    pub data: Data,
    /// How to train: sigmoid units and plain SGD, with the file's settings and validation data.
    pub training: Training,
    /// Where to save the model.
    pub save_path: Option<PathBuf>,
}

impl Config {
    /// Reads a configuration. Its relative paths start from its own folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut content = Vec::new();
        let file = std::fs::File::open(path);
        file.and_then(|file| file.take(MAX_CONFIG as u64 + 1).read_to_end(&mut content))
            .map_err(Error::io(path))?;
        Self::parse(&content, path)
    }

    /// Reads the `content` of a configuration that lies at `path`. It opens no file.
    pub fn parse(content: &[u8], path: &Path) -> Result<Self> {
        let mut text = Vec::new();
        let mut decoder =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(content);
        decoder.read_to_end(&mut text).map_err(Error::io(path))?;
        let parsed = match content.len() {
            ..=MAX_CONFIG => elements(&text)
                .and_then(|elements| Self::of(&elements, path.parent().unwrap_or(Path::new("")))),
            _ => Err((
                0,
                format!(
                    "a configuration has at most {}; is this the right file?",
                    bytes(MAX_CONFIG as u64)
                ),
            )),
        };
        parsed.map_err(|(offset, cause)| {
            let line = 1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count();
            Error::data(printable(&format!("{}, line {line}: {cause}", path.display())))
        })
    }

    /// The same, with whatever `given` says in place of the file's own settings, and with its data
    /// read as `reading` says.
    pub fn overridden_by(self, mut given: Training, reading: &ReadOptions) -> Result<Self> {
        let Self { data, training: own, save_path } = self;
        given.network.check()?;
        let network = &mut given.network;
        let own_hidden =
            own.network.hidden.filter(|hidden| network.kind.is_none() || !hidden.is_empty());
        network.hidden = network.hidden_layers().map(<[_]>::to_vec).or(own_hidden);
        if network.kind.is_none_or(Kind::is_dense) {
            network.kind = own.network.kind;
        }
        network.activation = network.activation.or(own.network.activation);
        let learning = &mut given.learning;
        learning.optimizer = learning.optimizer.or(own.learning.optimizer);
        learning.learning_rate = learning.learning_rate.or(own.learning.learning_rate);
        learning.batch_size = learning.batch_size.or(own.learning.batch_size);
        given.epochs = given.epochs.or(own.epochs);
        given.declared = own.declared;
        let read_as_given = |data: Data, label_file: Option<PathBuf>| {
            let label_file = label_file.or(data.options.label_file.clone());
            data.with(ReadOptions { label_file, ..reading.clone() })
        };
        if given.valid.is_none() && given.holdout.is_none() {
            given.valid = own.valid.map(|valid| read_as_given(valid, None));
        }
        Ok(Self {
            data: read_as_given(data, reading.label_file.clone()),
            training: given,
            save_path,
        })
    }

    fn of(elements: &[Element], folder: &Path) -> Parsed<Self> {
        let find = |name: &str| elements.iter().find(|element| element.name == name);
        let needed = |name: &str| find(name).ok_or_else(|| (0, format!("there is no <{name}>")));
        let count = |name: &str| find(name).map(|element| element.count(&element.text)).transpose();
        let model = needed("ModelSetting")?;
        let layers = elements.iter().filter(|element| element.name == "hiddenLayer");
        let hidden: Vec<_> =
            layers.map(|layer| layer.count(layer.needed("size")?)).collect::<Parsed<_>>()?;
        match (&*model.needed("type")?.to_lowercase(), hidden.is_empty()) {
            ("lr", true) | ("vanillann", false) => {}
            ("lr", false) => {
                return Err(model.fault("of type LR has no hiddenLayer; choose VanillaNN"));
            }
            ("vanillann", true) => {
                return Err(model.fault("of type VanillaNN needs a <hiddenLayer size=\"50\"/>"));
            }
            (other, _) => {
                return Err(model.fault(&format!(
                    "has the type {}, which is neither LR nor VanillaNN",
                    quoted(other)
                )));
            }
        }
        let mut training = Training::default();
        training.network.kind = Some(Kind::Mlp);
        training.network.hidden = Some(hidden);
        training.network.activation = Some(Activation::Sigmoid);
        training.learning.optimizer = Some(Optimizer::Sgd);
        training.learning.learning_rate = find("LearningRate").map(Element::rate).transpose()?;
        training.learning.batch_size = count("BatchSize")?;
        training.epochs = count("TrainEpoch")?.map(|epochs| epochs as usize);
        training.valid = find("ValidateData").map(|element| element.data(folder)).transpose()?;
        training.declared = Declared {
            inputs: count("FeatureNumber")?.map(|count| count as usize),
            classes: count("CategoryNumber")?.map(|count| count as usize),
        };
        Ok(Self {
            data: needed("TrainingData")?.data(folder)?,
            training,
            save_path: model.path("savePath", folder)?,
        })
    }
}

/// A result whose error is a cause, with its offset in the text.
type Parsed<T> = Result<T, (usize, String)>;

struct Element {
    name: &'static str,
    offset: usize,
    attributes: BTreeMap<&'static str, String>,
    text: String,
}

/// All elements, in the order in which they open.
fn elements(text: &[u8]) -> Parsed<Vec<Element>> {
    let mut reader = Reader::from_reader(text);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().check_end_names = false;
    let mut elements = Vec::<Element>::new();
    let mut open = Vec::<usize>::with_capacity(MAX_NESTING);
    loop {
        let offset = reader.buffer_position() as usize;
        let event = reader
            .read_event()
            .map_err(|error| (offset, format!("this is not well-formed XML: {error}")))?;
        let holder = open.last().map(|&at| &mut elements[at]);
        match (event, holder) {
            (Event::Start(tag), holder) => {
                let element = Element::new(&tag, offset, holder.map_or("", |holder| holder.name))?;
                if element.name != "hiddenLayer"
                    && elements.iter().any(|other| other.name == element.name)
                {
                    return Err(element.fault("is there twice"));
                }
                open.push(elements.len());
                elements.push(element);
            }
            (Event::End(tag), Some(holder))
                if tag.local_name().as_ref().eq_ignore_ascii_case(holder.name.as_bytes()) =>
            {
                _ = open.pop()
            }
            (Event::End(_) | Event::Eof, Some(holder)) => {
                return Err(holder.fault("is never closed"));
            }
            (Event::Eof, None) => return Ok(elements),
            (Event::Text(text), Some(holder)) => holder.text += &String::from_utf8_lossy(&text),
            (Event::CData(text), Some(holder)) => holder.text += &String::from_utf8_lossy(&text),
            (Event::Text(text), None) if text.trim_ascii().is_empty() => {}
            (Event::Decl(_) | Event::Comment(_) | Event::PI(_) | Event::DocType(_), _) => {}
            (_, Some(holder)) => return Err(holder.fault("holds an entity; write its text out")),
            (_, None) => {
                return Err((
                    offset,
                    "this is not an XML configuration, which is one <Configuration> element"
                        .to_owned(),
                ));
            }
        }
    }
}

impl Element {
    fn new(tag: &BytesStart, offset: usize, holder: &str) -> Parsed<Self> {
        let given = String::from_utf8_lossy(tag.local_name().into_inner());
        let allowed = ELEMENTS.iter().filter(|known| known.1 == holder);
        let Some(&(name, _, names)) =
            allowed.clone().find(|known| known.0.eq_ignore_ascii_case(&given))
        else {
            let hint = match allowed.map(|known| known.0).collect::<Vec<_>>().join(", ") {
                none if none.is_empty() => {
                    format!("<{holder}> holds none, as elements nest at most {MAX_NESTING} deep")
                }
                some => format!("those that can are {some}"),
            };
            return Err((
                offset,
                format!("the element {} cannot stand here; {hint}", quoted(&given)),
            ));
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

    fn fault(&self, cause: &str) -> (usize, String) {
        (self.offset, format!("<{}> {cause}", self.name))
    }

    fn needed(&self, attribute: &str) -> Parsed<&str> {
        let value = self.attributes.get(attribute).filter(|value| !value.is_empty());
        value.map(String::as_str).ok_or_else(|| self.fault(&format!("needs a {attribute}")))
    }

    fn count(&self, text: &str) -> Parsed<u32> {
        let count = text.trim().parse().ok().filter(|&count| count > 0);
        count.ok_or_else(|| {
            self.fault(&format!("has {}, which is not a whole number above 0", quoted(text.trim())))
        })
    }

    fn rate(&self) -> Parsed<f32> {
        let rate = self
            .text
            .trim()
            .replace(',', ".")
            .parse()
            .ok()
            .filter(|rate: &f32| *rate > 0.0 && rate.is_finite());
        rate.ok_or_else(|| {
            self.fault(&format!("has {}, which is not a number above 0", quoted(self.text.trim())))
        })
    }

    fn path(&self, attribute: &str, folder: &Path) -> Parsed<Option<PathBuf>> {
        let Ok(path) = self.needed(attribute) else { return Ok(None) };
        if !cfg!(windows)
            && matches!(path.as_bytes(), [_, b':', b'\\' | b'/', ..] | [b'\\', b'\\', ..])
        {
            return Err(self.fault(&format!(
                "has the Windows {attribute} {}; change it to one on this machine",
                quoted(path)
            )));
        }
        Ok(Some(folder.join(if cfg!(windows) { path.to_owned() } else { path.replace('\\', "/") })))
    }

    fn data(&self, folder: &Path) -> Parsed<Data> {
        let path = self.path("path", folder)?.ok_or_else(|| self.fault("needs a path"))?;
        Ok(Data::file(path).with(ReadOptions {
            label_file: self.path("labelFile", folder)?,
            ..ReadOptions::default()
        }))
    }
}
