//! `pairnet train` for the dense networks.

use std::path::{Path, PathBuf};

use clap::Args;
use pairnet::dense::{Activation, Config, DEFAULT_HIDDEN, Info, Method, Report, Training};
use pairnet::read::ReadOptions;
use pairnet::train::Validation;
use pairnet::{Data, Error, Model, Result};

use super::{Learning, ModelKind, Network, Outcome, Train};
use crate::show;
use crate::watch::Watch;

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Dense networks (--kind softmax or mlp)")]
pub struct Dense {
    /// The units in each hidden layer [default: 256,128]
    #[arg(long, value_name = "50,50", value_delimiter = ',')]
    hidden: Vec<u32>,
    /// relu, sigmoid or tanh [default: relu]
    #[arg(long, value_name = "NAME", value_parser = activation)]
    activation: Option<Activation>,
    /// The rows in a step [default: 128, and fewer for a small table]
    #[arg(long, value_name = "N")]
    batch_size: Option<u32>,
    /// Learn the rows in the order given, rather than shuffle them for each epoch
    #[arg(long, conflicts_with = "shuffle")]
    no_shuffle: bool,
    /// The labels of the IDX images given with --valid
    #[arg(long, value_name = "FILE", requires = "valid")]
    valid_label_file: Option<PathBuf>,
    /// Take the data, the network and its settings from this XML file; other options override it
    #[arg(long, value_name = "FILE", conflicts_with = "data")]
    config: Option<PathBuf>,
}

fn activation(name: &str) -> Result<Activation, &'static str> {
    let named = Activation::ALL.into_iter().find(|known| name.eq_ignore_ascii_case(known.name()));
    named.ok_or("choose relu, sigmoid or tanh")
}

fn usage<T>(fault: &str) -> Result<T> {
    Err(Error::usage(fault.to_owned()))
}

impl Train {
    /// Whether the options and any resumed model ask for a dense network. They must agree.
    pub(super) fn is_dense(&self, resumed: Option<&Model>) -> Result<bool> {
        let by_kind = self.kind.map(|kind| matches!(kind, ModelKind::Softmax | ModelKind::Mlp));
        let has_options =
            self.dense != Dense::default() || self.reading.data(&[]).options.label_file.is_some();
        match (resumed.map(Model::is_dense), by_kind) {
            (Some(saved), Some(asked)) if saved != asked => usage(
                "--kind contradicts the model that is being resumed; leave it out, or train a new model",
            ),
            (Some(true), _) | (_, Some(true)) => Ok(true),
            (None, None) if self.dense.config.is_some() => Ok(true),
            _ if has_options => usage(
                "--label-file and the options of dense networks need --kind softmax or --kind mlp",
            ),
            _ => Ok(false),
        }
    }

    pub(super) fn run_dense(mut self, resumed: Option<Model>) -> Result<()> {
        let Config { data, training, save_path } = match &self.dense.config {
            Some(path) => self.open_config(path)?,
            None => Config {
                data: self.reading.data(&self.data),
                training: Training::default(),
                save_path: None,
            },
        };
        self.output = self.output.or(save_path);
        let training = self.dense_training(training, resumed.as_ref())?;
        let config = Data::new(&self.dense.config);
        let valid =
            if let Some(Validation::Data(valid)) = &training.validation { valid } else { &data };
        self.check_outputs(&[&data, valid, &config])?;

        let mut watch = Watch::new(training.epochs.unwrap_or(usize::MAX), None)?;
        let (learner, report) = match resumed.map(|model| model.dense_learner()).transpose()? {
            Some(mut learner) => {
                training.resume(&mut learner, &data, &mut watch).map(|report| (learner, report))?
            }
            None => training.run_observed(&data, &mut watch)?,
        };
        drop(watch);

        let info = learner.info();
        let outcome = Outcome {
            text: text(&report, &info),
            json: json(&report, &info),
            stopped: report.stopped.then(|| format!("in epoch {}", report.epochs.len())),
            skipped: report.skipped,
            advice: report.advice,
        };
        self.finish(outcome, |path| learner.save(path))
    }

    /// A configuration, with its data read as the options say.
    fn open_config(&self, path: &Path) -> Result<Config> {
        let mut config = Config::open(path)?;
        let given = self.reading.data(&[]).options;
        if let Some(Validation::Data(Data { options, .. })) = &mut config.training.validation {
            *options = ReadOptions { label_file: options.label_file.take(), ..given.clone() };
        }
        let label_file = given.label_file.clone().or(config.data.options.label_file);
        config.data.options = ReadOptions { label_file, ..given };
        Ok(config)
    }

    /// `base`, changed as the options say.
    fn dense_training(&self, base: Training, resumed: Option<&Model>) -> Result<Training> {
        let Self { dense, learning, .. } = self;
        let Learning { negative_rate, forget, l1, l2, predictions, .. } = learning;
        if self.network != Network::default()
            || negative_rate.or(*forget).or(*l1).or(*l2).is_some()
            || predictions.is_some()
        {
            return usage(
                "the options under Network, and --negative-rate, --forget, --l1, --l2 and --predictions, are not for dense networks",
            );
        }
        let hidden = match (self.kind, &dense.hidden[..]) {
            (Some(ModelKind::Softmax), []) if dense.activation.is_none() => Some(Vec::new()),
            (Some(ModelKind::Softmax), _) => {
                return usage(
                    "softmax regression has no hidden layers; leave out --hidden and --activation, or choose --kind mlp",
                );
            }
            (Some(_), []) => {
                let saved = resumed.map(Model::dense_predictor).transpose()?;
                let known = base.hidden.or(saved.map(|saved| saved.core().shape().hidden().into()));
                known.filter(|hidden| !hidden.is_empty()).or(Some(DEFAULT_HIDDEN.into()))
            }
            (None, []) => base.hidden,
            (_, hidden) => Some(hidden.to_vec()),
        };
        let method = |name: &String| match Method::ALL
            .into_iter()
            .find(|method| name.eq_ignore_ascii_case(method.name()))
        {
            Some(method) => Ok(method),
            None => usage("the dense networks' optimizers are adam, sgd, momentum and adagrad"),
        };
        let mut valid = self.reading.data(&self.valid);
        valid.options.label_file.clone_from(&dense.valid_label_file);
        Ok(Training {
            schema: self.columns.options(),
            hidden,
            activation: dense.activation.or(base.activation),
            optimizer: learning.optimizer.as_ref().map(method).transpose()?.or(base.optimizer),
            rate: learning.learning_rate.or(base.rate),
            batch_size: dense.batch_size.or(base.batch_size),
            seed: learning.seed,
            epochs: learning.epochs.or(base.epochs),
            in_order: dense.no_shuffle,
            validation: self.validation(valid).or(base.validation),
            checkpoints: self.output.clone().zip(learning.checkpoint_every),
            ..base
        })
    }
}

fn json(report: &Report, info: &Info) -> serde_json::Value {
    let mut object = serde_json::json!(report);
    if let Some(valid) = report.valid() {
        object["valid_log_loss"] = valid.log_loss.into();
        object["valid_accuracy"] = valid.accuracy.into();
        object["valid"] = serde_json::json!(valid);
    }
    object["sizes"] = serde_json::json!(info.sizes);
    object["classes"] = serde_json::json!(info.classes);
    object
}

fn text(report: &Report, info: &Info) -> String {
    let loss = report.epochs.last().map_or(0.0, |last| last.log_loss);
    let mut facts = vec![("model", crate::dense::headline(info))];
    facts.extend(crate::dense::reading(info));
    facts.extend([
        ("rows", report.rows.to_string()),
        ("epochs", report.epochs.len().to_string()),
        ("last epoch's log loss", show::log_loss(loss, report.constant_log_loss)),
    ]);
    let names = [
        "validation rows",
        "validation log loss",
        "validation accuracy",
        "validation AUC",
        "validation calibration",
    ];
    facts.extend(names.into_iter().zip(report.valid().iter().flat_map(crate::dense::measures)));
    show::facts(facts)
}
