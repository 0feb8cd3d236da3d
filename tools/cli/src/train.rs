//! `pairnet train`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use pairnet::info::Info;
use pairnet::text::{bytes, printable};
use pairnet::train::{Job, Outcome, Report};
use pairnet::{Result, Training};

use crate::options::{Reading, duration};
use crate::watch::{Deferred, Watch};
use crate::{info, show};

const EXAMPLES: &str = "Examples:
  pairnet train clicks.csv.gz -o clicks.pnet --holdout 0.1
  pairnet train adult.csv --label income --positive '>50K' --shuffle -o adult.pnet
  pairnet train claims.csv --label claims --objective poisson --exposure years -o claims.pnet
  pairnet train today.csv --resume clicks.pnet -o clicks.pnet
  pairnet train train-images-idx3-ubyte.gz --label-file train-labels-idx1-ubyte.gz --kind mlp
  tail -n +1 -f log.csv | pairnet train - -o live.pnet --sample-rows 0 --checkpoint-every 1m";

/// Train a model, in one pass over the rows unless told otherwise
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Train {
    /// Files or folders, plain or compressed, or - for standard input
    #[arg(required_unless_present = "config")]
    data: Vec<PathBuf>,
    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Go on training this model; it remembers its options
    #[arg(long, value_name = "MODEL")]
    resume: Option<PathBuf>,
    /// Take the data and a dense network from this XML file; other options override it
    #[arg(long, value_name = "FILE", conflicts_with = "data")]
    config: Option<PathBuf>,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    /// Measure on this data after each epoch, and keep a sparse model's best epoch
    #[arg(long, value_name = "DATA", conflicts_with = "holdout")]
    valid: Vec<PathBuf>,
    /// The labels of the IDX images given with --valid
    #[arg(long, value_name = "FILE", requires = "valid")]
    valid_label_file: Option<PathBuf>,
    #[command(flatten)]
    training: Training,
    /// Save the model this often while learning, as in 30s or 10m
    #[arg(long, value_name = "DURATION", requires = "output", value_parser = duration)]
    checkpoint_every: Option<Duration>,
    /// Write each row's prediction from before it is learned; - is standard output
    #[arg(long, value_name = "FILE", conflicts_with_all = ["shuffle", "holdout", "holdout_last", "epochs"])]
    predictions: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Train {
    pub fn run(mut self) -> Result<()> {
        if !self.valid.is_empty() {
            let mut valid = self.reading.data(&self.valid);
            valid.options.label_file = self.valid_label_file;
            self.training.valid = Some(valid);
        }
        let predicts_to_stdout = self.predictions.as_deref() == Some(Path::new("-"));
        let predictions: Option<Box<dyn Write + Send>> = match &self.predictions {
            Some(_) if predicts_to_stdout => Some(Box::new(std::io::stdout())),
            Some(path) => Some(Box::new(Deferred::new(path))),
            None => None,
        };
        let job = Job {
            data: self.reading.data(&self.data),
            training: self.training,
            config: self.config,
            resume: self.resume,
            output: self.output,
            checkpoint_every: self.checkpoint_every,
            predictions: self.predictions,
        };
        let Outcome { learner, report, saved } = job.run(&mut Watch::new(predictions)?)?;

        let info = learner.info();
        let summary = if self.json {
            let mut json = report.to_json(&info);
            json["model_bytes"] = saved.iter().flatten().map(|&(_, size)| size).next().into();
            json.to_string()
        } else {
            text(&report, &info)
        };
        let printed = if predicts_to_stdout {
            show::tell(summary);
            Ok(())
        } else {
            show::print(summary)
        };
        tell_notes(&report);
        match saved? {
            Some(_) if report.epochs.is_empty() => show::tell("the model is unchanged"),
            Some((path, size)) => {
                let path = printable(&path.to_string_lossy());
                show::tell(format_args!("saved {path} ({})", bytes(size)));
            }
            None => show::tell("saved nothing; add -o MODEL to keep the model"),
        }
        printed
    }
}

fn tell_notes(report: &Report) {
    if let Some(notice) = report.skipped.notice() {
        show::tell(format_args!("warning: {notice}"));
    }
    match report.epochs.len() {
        _ if !report.stopped => {}
        1 if report.later_log_loss.is_some() => {
            show::tell(format_args!("note: stopped early, after {} rows", report.rows))
        }
        epoch => show::tell(format_args!("note: stopped early, in epoch {epoch}")),
    }
    for advice in &report.advice {
        show::tell(format_args!("note: {advice}"));
    }
}

fn text(report: &Report, info: &Info) -> String {
    let constant = report.constant_log_loss;
    let name = report.measure.name();
    let mut facts = vec![show::fact("model", info::headline(info))];
    if !info.classes.is_empty() {
        facts.extend(info::reading(info));
    }
    if report.epochs.is_empty() {
        return show::facts(facts);
    }
    if let Some((loss, constant)) = report.later_log_loss.zip(report.later_constant_log_loss) {
        facts.push(show::fact(
            &format!("{name} on later rows"),
            show::loss(report.measure, loss, constant),
        ));
    }
    facts.push(show::fact("rows", show::rows(report.rows, report.positives)));
    facts.push(show::fact(
        &format!("progressive {name}"),
        show::loss(report.measure, report.progressive_log_loss, constant),
    ));
    if let [_, .., last] = report.epochs[..] {
        facts.push(show::fact("epochs", last.epoch));
        facts.push(show::fact(
            &format!("last epoch's {name}"),
            show::loss(report.measure, last.log_loss, constant),
        ));
        if report.kept_epoch != last.epoch {
            facts
                .push(show::fact("kept epoch", format!("{} of {}", report.kept_epoch, last.epoch)));
        }
    }
    if let Some(valid) = report.valid() {
        facts.extend(show::measures("validation ", &valid));
    }
    show::blocks([info::fields(info), info::crosses(info), show::facts(facts)])
}
