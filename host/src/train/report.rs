//! What a run did.

use serde::Serialize;
use serde_json::{Value, json};

use crate::Message;
use crate::health::Harm;
use crate::metrics::{Measure, Metrics};
use crate::model::info::{Family, Info};
use crate::table::Skipped;

/// One pass over the data.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Epoch {
    /// Its number in this run, from 1.
    pub epoch: usize,
    /// The loss on each row just before it was learned. After the first pass this flatters.
    pub log_loss: f64,
    /// How that is shown.
    #[serde(skip)]
    pub measure: Measure,
    /// The metrics on the validation rows afterwards.
    pub valid: Option<Metrics>,
}

/// What a run did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The rows learned from, in the first pass.
    pub rows: u64,
    /// The positives among them, for a model that has such a class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positives: Option<u64>,
    /// For a sparse model, the loss on recent rows that were predicted before it had met them or their
    /// neighbours. This is what to expect of the rows that come next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub later_log_loss: Option<f64>,
    /// The loss of the best constant on those rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub later_constant_log_loss: Option<f64>,
    /// The mean loss on each row just before it was learned.
    pub progressive_log_loss: f64,
    /// The loss of the best constant.
    pub constant_log_loss: f64,
    /// What makes the RMSE or the deviance of these losses, for amounts and counts.
    #[serde(skip)]
    pub measure: Measure,
    /// Every pass.
    pub epochs: Vec<Epoch>,
    /// The number of the pass whose model was kept.
    pub kept_epoch: usize,
    /// The bad rows that were passed over.
    pub skipped: Skipped,
    /// What stood out in the data, each with what to do.
    pub advice: Vec<Message>,
    /// Whether the observer ended the run.
    pub stopped: bool,
    /// For a sparse model of many classes, the mean number of forks on the way to a row's class.
    #[serde(skip)]
    pub(crate) choices_per_row: Option<f64>,
    /// Why the model should not be saved.
    #[serde(skip)]
    pub(crate) harm: Option<Harm>,
    /// The name of each input that had rows, and whether the model had learned it before.
    #[serde(skip)]
    pub(crate) inputs: Vec<(String, bool)>,
}

impl Report {
    /// The inputs that the model had learned before. A name that is also that of a new one is left
    /// out, since inputs are passed over by name.
    pub(crate) fn repeated_inputs(&self) -> Vec<String> {
        let is_ever_new = |name: &String| self.inputs.contains(&(name.clone(), false));
        let repeated =
            self.inputs.iter().filter(|(name, is_repeated)| *is_repeated && !is_ever_new(name));
        repeated.map(|(name, _)| name.clone()).collect()
    }

    /// The kept model's metrics on the validation rows.
    pub fn valid(&self) -> Option<Metrics> {
        self.epochs.iter().find(|epoch| epoch.epoch == self.kept_epoch)?.valid
    }

    /// The report as JSON, with the kept pass's metrics and the outline of the model in `info`.
    pub fn to_json(&self, info: &Info) -> Value {
        let mut object = json!(self);
        object["objective"] = info.objective.into();
        for (name, loss) in [
            ("later", self.later_log_loss),
            ("later_constant", self.later_constant_log_loss),
            ("progressive", Some(self.progressive_log_loss)),
            ("constant", Some(self.constant_log_loss)),
        ] {
            if let Some(loss) = loss {
                object[format!("{name}_{}", self.measure.key())] = self.measure.of(loss).into();
            }
        }
        if let Some(valid) = self.valid() {
            object[format!("valid_{}", valid.measure.key())] =
                valid.measure.of(valid.log_loss).into();
            object["valid_log_loss"] = valid.log_loss.into();
            object["valid_accuracy"] = valid.accuracy.into();
            object["valid"] = json!(valid);
        }
        match &info.family {
            Family::Sparse { fields, crosses, .. } => {
                object["fields"] = json!(fields);
                object["crosses"] = json!(crosses);
            }
            Family::Dense { sizes, .. } => object["sizes"] = json!(sizes),
        }
        if !info.classes.is_empty() {
            object["classes"] = json!(info.classes);
        }
        object
    }
}
