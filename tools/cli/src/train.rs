//! `pairnet train`.

mod dense;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueEnum};
use pairnet::info::Info;
use pairnet::text::{bytes, printable};
use pairnet::train::{Report, Validation};
use pairnet::{
    Data, Error, Kind, Learner, LearningOptions, Method, Model, NetworkOptions, Result, Skipped,
    Training,
};

use crate::options::{Columns, Reading, lists};
use crate::show;
use crate::watch::{Deferred, Watch};

const EXAMPLES: &str = "Examples:
  pairnet train clicks.csv.gz -o clicks.pnet --holdout 0.1
  pairnet train adult.csv --label income --positive '>50K' --shuffle -o adult.pnet
  pairnet train today.csv --resume clicks.pnet -o clicks.pnet
  pairnet train train-images-idx3-ubyte.gz --label-file train-labels-idx1-ubyte.gz --kind mlp
  tail -n +1 -f log.csv | pairnet train - -o live.pnet --sample-rows 0 --checkpoint-every 1m";

/// Train a model, in one pass over the rows unless told otherwise
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Train {
    /// Files or folders, plain, gzip or zstd, or - for standard input
    #[arg(required_unless_present = "config")]
    data: Vec<PathBuf>,
    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// The kind of model [default: pairs]
    #[arg(long, value_enum, ignore_case = true)]
    kind: Option<ModelKind>,
    /// Measure on this data after each epoch, and keep a sparse model's best epoch
    #[arg(long, value_name = "DATA")]
    valid: Vec<PathBuf>,
    /// The same with a random share of the rows, such as 0.1
    #[arg(long, value_name = "SHARE", conflicts_with = "valid")]
    holdout: Option<f64>,
    /// Go on training this model; it remembers its options
    #[arg(long, value_name = "MODEL")]
    resume: Option<PathBuf>,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    network: Network,
    #[command(flatten)]
    learning: Learning,
    #[command(flatten)]
    dense: dense::Dense,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ModelKind {
    Pairs,
    Logistic,
    Softmax,
    Mlp,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Unit {
    Product,
    Relu,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Network")]
struct Network {
    /// What a hidden unit does with its weights [default: product]
    #[arg(long, value_enum, ignore_case = true)]
    unit: Option<Unit>,
    /// Units for each pair: 1, 2, 4, 8 or 16 [default: 4 up to 16 fields, 2 up to 32, then 1]
    #[arg(long, value_name = "K")]
    width: Option<usize>,
    /// The most values that a field keeps; beyond it the rarest make room [default: 1048576]
    #[arg(long, value_name = "N")]
    max_values: Option<u32>,
    /// Add units for this group of up to 4 fields (repeats)
    #[arg(long, value_name = "A,B,C")]
    interaction: Vec<String>,
    /// Give units to all groups of up to 2, 3 or 4 fields [default: 2]
    #[arg(long, value_name = "N")]
    order: Option<usize>,
    /// Give units to this pair, and to no pair that is not named (repeats)
    #[arg(long, value_name = "A,B")]
    pair: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Learning")]
struct Learning {
    /// adagrad (the default), sgd, or for logistic ftrl; for dense networks adam (the default) or momentum too
    #[arg(long, value_name = "NAME")]
    optimizer: Option<String>,
    /// The learning rate [default: by model and optimizer]
    #[arg(long, value_name = "X")]
    learning_rate: Option<f32>,
    /// Passes over the data [default: 1, and for dense networks 12]
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// Learn the rows in a random order: for tables, not logs
    #[arg(long)]
    shuffle: bool,
    /// Accept rows that look sorted by label
    #[arg(long)]
    allow_sorted: bool,
    /// Decides the first weights, the shuffling and the holdout [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The share of the negatives that the data has kept, to correct the probabilities
    #[arg(long, value_name = "X")]
    negative_rate: Option<f32>,
    /// For drifting streams: the share of AdaGrad's sums that outlives a step, such as 0.999
    #[arg(long, value_name = "X")]
    forget: Option<f32>,
    /// FTRL's L1 penalty [default: 0.5]
    #[arg(long, value_name = "X")]
    l1: Option<f32>,
    /// FTRL's L2 penalty [default: 1]
    #[arg(long, value_name = "X")]
    l2: Option<f32>,
    /// Save the model this often while learning, as in 30s or 10m
    #[arg(long, value_name = "DURATION", requires = "output", value_parser = duration)]
    checkpoint_every: Option<Duration>,
    /// Write each row's prediction from before it is learned; - is standard output
    #[arg(long, value_name = "FILE", conflicts_with_all = ["shuffle", "holdout", "epochs"])]
    predictions: Option<PathBuf>,
}

/// A duration with its unit, or a number of seconds.
pub fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.map_or_else(|| humantime::parse_duration(text), Ok)
}

/// What there is to tell of a run, whatever the kind of model.
struct Outcome {
    /// The summary, in both forms.
    text: String,
    json: serde_json::Value,
    /// Where a signal ended it.
    stopped: Option<String>,
    skipped: Skipped,
    advice: Vec<String>,
}

impl Train {
    pub fn run(self) -> Result<()> {
        let is_xml =
            |path: &&PathBuf| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("xml"));
        if let Some(path) = self.data.iter().find(is_xml) {
            let path = printable(&path.to_string_lossy());
            return Err(Error::usage(format!(
                "{path} is not data; give a configuration with --config"
            )));
        }
        let model = self.resume.as_ref().map(Model::open).transpose()?;
        if self.is_dense(model.as_ref())? {
            return self.run_dense(model);
        }
        let (data, valid) = (self.reading.data(&self.data), self.reading.data(&self.valid));
        self.check_outputs(&[&data, &valid])?;
        let resumed = model.map(|model| model.learner()).transpose()?;
        let training = self.training(valid, resumed.as_ref())?;
        let mut predictions: Option<Box<dyn Write + Send>> = match &self.learning.predictions {
            Some(_) if self.predicts_to_stdout() => Some(Box::new(std::io::stdout())),
            Some(path) => Some(Box::new(Deferred::new(path))),
            None => None,
        };
        let mut watch = Watch::new(
            training.epochs.unwrap_or(1),
            predictions.as_mut().map(|out| &mut **out as _),
        )?;
        let (learner, report) = match resumed {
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
            stopped: report.stopped.then(|| format!("after {} rows", report.rows)),
            skipped: report.skipped,
            advice: report.advice,
        };
        self.finish(outcome, |path| learner.save(path))
    }

    fn predicts_to_stdout(&self) -> bool {
        self.learning.predictions.as_deref() == Some(Path::new("-"))
    }

    /// Saves the model, and tells of the run.
    fn finish(self, outcome: Outcome, save: impl FnOnce(&Path) -> Result<u64>) -> Result<()> {
        let Outcome { text, mut json, stopped, skipped, advice } = outcome;
        let size = self.output.as_deref().map(save).transpose()?;
        json["model_bytes"] = size.into();
        let summary = if self.json { json.to_string() } else { text };
        let printed = if self.predicts_to_stdout() {
            show::tell(summary);
            Ok(())
        } else {
            show::print(summary)
        };
        skipped.notice().inspect(|text| show::tell(format_args!("warning: {text}")));
        stopped.inspect(|place| show::tell(format_args!("note: stopped early, {place}")));
        advice.iter().for_each(|text| show::tell(format_args!("note: {text}")));
        match self.output.zip(size) {
            Some((path, size)) => show::tell(format_args!(
                "saved {} ({})",
                printable(&path.to_string_lossy()),
                bytes(size)
            )),
            None => show::tell("saved nothing; add -o MODEL to keep the model"),
        }
        printed
    }

    fn validation(&self, valid: Data) -> Option<Validation> {
        let other = (!self.valid.is_empty()).then_some(Validation::Data(valid));
        self.holdout.map(Validation::Holdout).or(other)
    }

    /// Finds out before training, not after, that the results cannot be kept.
    fn check_outputs(&self, data: &[&Data]) -> Result<()> {
        if self.output.as_deref() == Some(Path::new("-")) {
            return Err(Error::usage("a model is saved to a file, not to standard output"));
        }
        let predictions = self.learning.predictions.as_ref().filter(|_| !self.predicts_to_stdout());
        let place = |path: &PathBuf| std::path::absolute(path).ok();
        if predictions.is_some() && predictions.map(place) == self.output.as_ref().map(place) {
            return Err(Error::usage("the model and the predictions need a file each"));
        }
        self.output.iter().try_for_each(|path| show::check_model_output(path, data))?;
        let output = Data::new(self.output.iter().filter(|path| path.exists()));
        let others = [data, &[&output]].concat();
        predictions.iter().try_for_each(|path| show::check_text_output(path, &others))
    }

    fn training(&self, valid: Data, resumed: Option<&Learner>) -> Result<Training> {
        let Self { network, learning, .. } = self;
        let saved_unit = resumed.map(|learner| learner.predictor().core().head().shape.kind());
        let kind = match (self.kind, network.unit) {
            (Some(ModelKind::Logistic), Some(_)) => {
                return Err(Error::usage(
                    "logistic regression has no hidden units, so leave out --unit",
                ));
            }
            (Some(ModelKind::Logistic), None) => Some(Kind::Logistic),
            (_, Some(Unit::Product)) => Some(Kind::Product),
            (_, Some(Unit::Relu)) => Some(Kind::Relu),
            (Some(ModelKind::Pairs), None) => {
                Some(saved_unit.filter(|&kind| kind != Kind::Logistic).unwrap_or_default())
            }
            (_, None) => None,
        };
        let method = |name: &String| {
            let named =
                Method::ALL.into_iter().find(|method| name.eq_ignore_ascii_case(method.name()));
            named.ok_or_else(|| {
                Error::usage("the sparse models' optimizers are adagrad, sgd and ftrl")
            })
        };
        Ok(Training {
            schema: self.columns.options(),
            network: NetworkOptions {
                kind,
                width: network.width,
                order: network.order,
                interactions: lists(&network.interaction),
                pairs: lists(&network.pair),
            },
            learning: LearningOptions {
                optimizer: learning.optimizer.as_ref().map(method).transpose()?,
                rate: learning.learning_rate,
                forget: learning.forget,
                l1: learning.l1,
                l2: learning.l2,
                negative_rate: learning.negative_rate,
                max_values: network.max_values,
                seed: learning.seed,
            },
            epochs: learning.epochs,
            shuffle: learning.shuffle,
            allow_sorted: learning.allow_sorted,
            validation: self.validation(valid),
            checkpoints: self.output.clone().zip(learning.checkpoint_every),
        })
    }
}

fn json(report: &Report, info: &Info) -> serde_json::Value {
    let mut object = serde_json::json!(report);
    if let Some(valid) = report.valid() {
        object["valid_log_loss"] = valid.log_loss.into();
        object["valid"] = serde_json::json!(valid);
    }
    object["fields"] = serde_json::json!(info.fields);
    object
}

fn text(report: &Report, info: &Info) -> String {
    let mut facts = vec![
        ("model", crate::info::headline(info)),
        ("rows", show::rows(report.rows, report.positives)),
        (
            "progressive log loss",
            show::log_loss(report.progressive_log_loss, report.constant_log_loss),
        ),
    ];
    if let Some(valid) = report.valid() {
        facts.extend(
            (report.epochs.len() > 1).then(|| {
                ("kept epoch", format!("{} of {}", report.kept_epoch, report.epochs.len()))
            }),
        );
        let names = [
            "validation rows",
            "validation log loss",
            "validation AUC",
            "validation accuracy",
            "validation calibration",
        ];
        facts.extend(names.into_iter().zip(show::measures(&valid)));
    }
    format!("{}\n\n{}", show::fields(&info.fields), show::facts(facts))
}
