//! The XML configuration: data, network and schedule of a dense model, in one file.

mod xml;

use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
pub use xml::MAX_NESTING;
use xml::{Element, Fault, Parsed};

use crate::options::{Activation, Declared, Kind, Optimizer, Training};
use crate::read::{Data, ReadOptions};
use crate::text::{bytes, printable, quoted};
use crate::{Error, Result};

/// The longest configuration, in bytes.
pub const MAX_CONFIG: usize = 1_000_000;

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
        let file = std::fs::File::open(path).map_err(Error::io(path))?;
        file.take(MAX_CONFIG as u64 + 1).read_to_end(&mut content).map_err(Error::io(path))?;
        Self::parse(&content, path)
    }

    /// Reads the `content` of a configuration that lies at `path`. It opens no file.
    pub fn parse(content: &[u8], path: &Path) -> Result<Self> {
        let mut text = Vec::new();
        let mut decoder =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(content);
        decoder.read_to_end(&mut text).map_err(Error::io(path))?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let parsed = if content.len() > MAX_CONFIG {
            let most = bytes(MAX_CONFIG as u64);
            let cause = format!("a configuration has at most {most}; is this the right file?");
            Err(Fault { offset: 0, cause })
        } else {
            xml::parse(&text).and_then(|elements| Self::from_elements(&elements, folder))
        };
        parsed.map_err(|Fault { offset, cause }| {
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
        if given.valid.is_none() && given.holdout.or(given.holdout_last).is_none() {
            given.valid = own.valid.map(|valid| read_as_given(valid, None));
        }
        Ok(Self {
            data: read_as_given(data, reading.label_file.clone()),
            training: given,
            save_path,
        })
    }

    fn from_elements(elements: &[Element], folder: &Path) -> Parsed<Self> {
        let find = |name: &str| elements.iter().find(|element| element.name == name);
        let needed = |name: &str| {
            find(name).ok_or_else(|| Fault { offset: 0, cause: format!("there is no <{name}>") })
        };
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

/// The settings that elements hold.
impl Element {
    fn count(&self, text: &str) -> Parsed<u32> {
        let count = text.trim().parse().ok().filter(|&count| count > 0);
        count.ok_or_else(|| {
            self.fault(&format!("has {}, which is not a whole number above 0", quoted(text.trim())))
        })
    }

    fn rate(&self) -> Parsed<f32> {
        let number = self.text.trim().replace(',', ".").parse::<f32>().ok();
        let rate = number.filter(|rate| *rate > 0.0 && rate.is_finite());
        rate.ok_or_else(|| {
            self.fault(&format!("has {}, which is not a number above 0", quoted(self.text.trim())))
        })
    }

    fn path(&self, attribute: &str, folder: &Path) -> Parsed<Option<PathBuf>> {
        let Ok(path) = self.needed(attribute) else { return Ok(None) };
        if cfg!(windows) {
            return Ok(Some(folder.join(path)));
        }
        let has_drive = matches!(path.as_bytes(), [_, b':', b'\\' | b'/', ..]);
        if has_drive || path.starts_with(r"\\") {
            return Err(self.fault(&format!(
                "has the Windows {attribute} {}; change it to one on this machine",
                quoted(path)
            )));
        }
        Ok(Some(folder.join(path.replace('\\', "/"))))
    }

    fn data(&self, folder: &Path) -> Parsed<Data> {
        let path = self.path("path", folder)?.ok_or_else(|| self.fault("needs a path"))?;
        Ok(Data::file(path).with(ReadOptions {
            label_file: self.path("labelFile", folder)?,
            ..ReadOptions::default()
        }))
    }
}
