//! What the probes say about later rows: an honest loss, the model's health, and its calibration.
//!
//! A model's logit is corrected in two steps. First the finished model is centred, so that its mean
//! prediction for recent rows is their label rate: that takes out the noise of its last steps. Then
//! comes the scale and shift that would have suited the probes, which is how far it can be trusted
//! with rows whose neighbours it has not met.

use std::collections::VecDeque;

use pairnet_core::objective::Objective;

use super::window::{Batch, Probe, Totals, Window};
use crate::Result;
use crate::health::{
    self, Ahead, Correction, Harm, constant_loss, judge_ahead, judge_logits, judge_new_rows,
    judge_scaled, mean_prediction, tame,
};
use crate::schema::Rows;
use crate::sparse::Network;

/// The most probes that are kept, and the most of their values.
const MOST_PROBES: usize = 16_384;
const MOST_VALUES: usize = 1 << 21;
/// The first probes of a resumed run. They must agree with the model, before the run and after it.
const OPENING_PROBES: usize = 2048;
/// A run of fewer rows than this only moves the correction that earlier runs found.
const REMEMBERED_ROWS: u64 = 131_072;
/// The scale is drawn toward 1 by this many rows' worth of evidence.
const PRIOR: f64 = 2.0;
/// A model whose logits need a smaller scale has diverged.
const LEAST_SCALE: f64 = 0.2;
/// The square of the standard errors by which a sample's mean can be off by chance.
const CHANCE: f64 = 4.0;
/// A model that learns row by row is seldom too timid, so a larger scale would follow noise.
const MOST_SCALE: f64 = 1.25;
/// In a new model of fewer rows, the label rate is that of all rows and not of the later half.
const FEW_ROWS: u64 = 2000;

/// One probe that has been predicted.
struct Kept {
    ahead: Ahead,
    before: Totals,
    values: Box<[u32]>,
    extras: Box<[pairnet_core::sparse::Extra]>,
}

/// The latest probes of a run's first pass.
#[derive(Default)]
pub(super) struct Probes {
    opening: Vec<Ahead>,
    /// The rows of the opening probes, as far as there is room.
    opening_rows: Rows,
    latest: VecDeque<Kept>,
    values: usize,
}

/// What the probes say.
pub(super) struct Later {
    objective: Objective,
    /// The probes that were predicted by a model much like the finished one, and their rows.
    predictions: Vec<Ahead>,
    rows: Rows,
    /// The mean prediction that those rows should have.
    rate: f64,
    /// The opening probes of a resumed run, and their rows.
    opening: Option<(Vec<Ahead>, Rows)>,
    /// Whether the weights have followed a burst, which the model's centring must then undo in full.
    has_burst: bool,
    /// The weight of this run's findings against those of earlier runs.
    share: f64,
    correction: Correction,
    harm: Option<Harm>,
}

impl Probes {
    pub fn record(&mut self, Batch { rows, probes, .. }: &Batch, logits: &[f32]) {
        for &Probe { row, weight, before } in probes {
            let ahead = Ahead { logit: logits[row], label: rows.labels[row], weight };
            if self.opening.len() < OPENING_PROBES {
                self.opening.push(ahead);
                let kept = &mut self.opening_rows;
                let has_room = kept.values.len() + kept.extras.len() < MOST_VALUES;
                if has_room {
                    kept.extend(rows, row..row + 1);
                }
            }
            let kept = Kept {
                ahead,
                before,
                values: rows.values_of(row).into(),
                extras: rows.extras_of(row).into(),
            };
            self.values += kept.len();
            self.latest.push_back(kept);
            while self.latest.len() > MOST_PROBES || self.values > MOST_VALUES {
                self.values -= self.latest.pop_front().map_or(0, |oldest| oldest.len());
            }
        }
    }

    /// What they say of a model that has learned through `window`. One that `is_calibrated` will have
    /// its logits corrected, and is judged so.
    pub fn later(&self, window: &Window, is_calibrated: bool, earlier: Option<[f32; 2]>) -> Later {
        let Window { known_rows, entered, objective, .. } = *window;
        // A model that knew less than half of what this one does says little about it.
        let is_recent =
            |kept: &&Kept| 2 * (known_rows + kept.before.rows) >= known_rows + entered.rows;
        let mut rows = Rows::default();
        let mut predictions = Vec::new();
        let mut start = None;
        for kept in self.latest.iter().filter(is_recent) {
            start.get_or_insert(kept.before);
            let row = predictions.len() as u32;
            rows.fields = kept.values.len();
            rows.values.extend(&kept.values);
            rows.extras.extend(
                kept.extras.iter().map(|&extra| pairnet_core::sparse::Extra { row, ..extra }),
            );
            predictions.push(kept.ahead);
        }
        let start = start.unwrap_or(entered);
        let stretch = entered.rows - start.rows;
        tame(objective, &mut predictions);
        let has_burst = window.has_two_classes() && is_moved_by_bursts(window, start);
        let rate = match objective {
            _ if !window.forks.is_empty() => health::label_rate(&predictions),
            Objective::Binary if known_rows + entered.rows < FEW_ROWS => {
                label_rate(window, Totals::default())
            }
            Objective::Binary => label_rate(window, start),
            _ => mean_label(window, start, &predictions),
        };
        let rate = expected_rate(objective, &predictions, rate);

        let remembered = known_rows.min(REMEMBERED_ROWS.saturating_sub(stretch));
        let share = stretch as f64 / (stretch + remembered).max(1) as f64;
        let mut correction = Correction::NONE;
        if is_calibrated {
            let scale = Correction::fit(objective, &predictions, PRIOR)
                .scale
                .clamp(LEAST_SCALE, MOST_SCALE);
            let mut found = Correction::centred(objective, &predictions, scale, rate);
            if let Some(rate_before) = window.rate_before(start) {
                found.shift -= scale * lag(objective, &predictions, rate_before, rate);
            }
            let [scale, shift] = earlier.unwrap_or([1.0, 0.0]).map(f64::from);
            correction.scale = scale + share * (found.scale - scale);
            correction.shift = shift + share * (found.shift - shift);
        }
        let least_scale = if is_calibrated { LEAST_SCALE } else { 1.0 };
        let mut opening = self.opening.clone();
        tame(objective, &mut opening);
        let opening = (known_rows > 0).then(|| (opening, self.opening_rows.clone()));
        let contradiction = opening.as_ref().and_then(|(opening, _)| {
            let mut parts = predictions.chunks(OPENING_PROBES);
            judge_ahead(objective, opening, 0.0)
                .or_else(|| parts.find_map(|part| judge_new_rows(objective, &[], part)))
        });
        let harm = contradiction
            .or_else(|| judge_ahead(objective, &predictions, least_scale))
            .or_else(|| judge_scaled(objective, &predictions, correction.scale));
        Later { objective, predictions, rows, rate, opening, has_burst, share, correction, harm }
    }
}

impl Kept {
    fn len(&self) -> usize {
        self.values.len() + self.extras.len()
    }
}

/// The mean prediction that the probes should have had, where all rows had this label `rate`. The probes
/// are only a sample, so their own mean stands unless it is further off than chance would put it.
fn expected_rate(objective: Objective, predictions: &[Ahead], rate: f64) -> f64 {
    let (mean, variance) = mean_prediction(objective, predictions);
    let gap = rate - mean;
    let trust = 1.0 - CHANCE * variance / (gap * gap).max(f64::MIN_POSITIVE);
    mean + gap * trust.max(0.0)
}

/// The part of the probes' bias that a change from `rate_before` to `rate` explains, as a shift of the
/// logit. That is the model catching up, which tomorrow's rows will not need.
fn lag(objective: Objective, predictions: &[Ahead], rate_before: f64, rate: f64) -> f64 {
    let shift_to = |rate| Correction::centred(objective, predictions, 1.0, rate).shift;
    let bias = shift_to(rate);
    let change = bias - shift_to(rate_before);
    bias.max(change.min(0.0)).min(change.max(0.0))
}

/// The logits that the model as it stands gives the `rows` of some probes.
fn rescore(network: &mut Network, probes: &[Ahead], rows: &mut Rows) -> Result<Vec<Ahead>> {
    let logits = network.logits_of_learned(rows)?;
    Ok(probes.iter().zip(logits).map(|(&ahead, logit)| Ahead { logit, ..ahead }).collect())
}

/// The label rate of the rows since `start`, less any burst. Half a row of each class keeps it from
/// being 0 or 1.
fn label_rate(window: &Window, start: Totals) -> f64 {
    let rows = rows_by_label(window, start);
    let in_bursts = window.runs.bursts_since(start.rows);
    let [negatives, positives] =
        [0, 1].map(|label| (rows[label] - in_bursts[label] as f64).max(0.0));
    (positives + 0.5) / (positives + negatives + 1.0)
}

/// Whether over a third of the negatives or of the positives since `start` came in bursts.
fn is_moved_by_bursts(window: &Window, start: Totals) -> bool {
    let rows = rows_by_label(window, start);
    let in_bursts = window.runs.bursts_since(start.rows);
    [0, 1].into_iter().any(|label| 3.0 * in_bursts[label] as f64 > rows[label].max(1.0))
}

/// The negatives and the positives since `start`.
fn rows_by_label(window: &Window, start: Totals) -> [f64; 2] {
    let rows = (window.entered.rows - start.rows) as f64;
    let weight = (window.entered.weight - start.weight).max(f64::MIN_POSITIVE);
    let positives = rows * (window.entered.labels - start.labels) / weight;
    [rows - positives, positives]
}

/// The mean label of the rows since `start`. If that is further from the `probes`' own than chance
/// would put it, a wild amount has moved it, and theirs stands.
fn mean_label(window: &Window, start: Totals, probes: &[Ahead]) -> f64 {
    let of_all = (window.entered.labels - start.labels) / (window.entered.weight - start.weight);
    let of_probes = health::label_rate(probes);
    let weight: f64 = probes.iter().map(|probe| f64::from(probe.weight)).sum();
    let part =
        |probe: &Ahead| f64::from(probe.weight) * (f64::from(probe.label) - of_probes) / weight;
    let variance: f64 = probes.iter().map(|probe| part(probe).powi(2)).sum();
    if (of_all - of_probes).powi(2) <= 2.0 * CHANCE * variance { of_all } else { of_probes }
}

impl Later {
    /// What `predictions` say that were made for these `rows` by new models that never learned them.
    /// The label rate that `self` has found stands, unless they are more than its probes.
    pub fn left_out(&self, mut predictions: Vec<Ahead>, rows: Rows) -> Self {
        let objective = self.objective;
        tame(objective, &mut predictions);
        let rate = if predictions.len() > self.predictions.len()
            && constant_loss(objective, &predictions) > 0.0
        {
            health::label_rate(&predictions)
        } else {
            expected_rate(objective, &predictions, self.rate)
        };
        let scale =
            Correction::fit(objective, &predictions, PRIOR).scale.clamp(LEAST_SCALE, MOST_SCALE);
        let correction = Correction::centred(objective, &predictions, scale, rate);
        Self {
            objective,
            predictions,
            rows,
            rate,
            opening: None,
            has_burst: false,
            share: 1.0,
            correction,
            harm: None,
        }
    }

    /// The loss of the corrected predictions.
    pub fn loss(&self) -> f64 {
        self.correction.loss(self.objective, &self.predictions)
    }

    /// By how many standard errors that is below the loss of `other` predictions for the same rows.
    pub fn gain_over(&self, other: &Self) -> f64 {
        let mut sum = 0.0;
        let mut squares = f64::MIN_POSITIVE;
        for (&own, &others) in self.predictions.iter().zip(&other.predictions) {
            let gain = other.correction.loss(self.objective, &[others])
                - self.correction.loss(self.objective, &[own]);
            sum += f64::from(own.weight) * gain;
            squares += (f64::from(own.weight) * gain).powi(2);
        }
        sum / squares.sqrt()
    }

    /// The loss on later rows, and that of their best constant.
    pub fn losses(&self) -> Option<[f64; 2]> {
        (!self.predictions.is_empty())
            .then(|| [self.loss(), constant_loss(self.objective, &self.predictions)])
    }

    /// Gives the model as it stands its scale and shift, if it `is_calibrated`, and any reason not to
    /// save it. The probes cannot show what the rows that left the window last have done to it.
    pub fn finish(&mut self, network: &mut Network, is_calibrated: bool) -> Result<Option<Harm>> {
        if self.predictions.is_empty() {
            return Ok(self.harm);
        }
        let rescored = rescore(network, &self.predictions, &mut self.rows)?;

        let Correction { scale, shift } = self.correction;
        if is_calibrated {
            let centre_at = |rate| Correction::centred(self.objective, &rescored, 1.0, rate).shift;
            let centre = if self.has_burst {
                let (rate_before, _) = mean_prediction(self.objective, &self.predictions);
                centre_at(rate_before + self.share * (self.rate - rate_before))
            } else {
                self.share * centre_at(self.rate)
            };
            network.history.ahead = Some([scale as f32, shift as f32]);
            network.core.network.calibrate(scale as f32, (scale * centre + shift) as f32)?;
        }
        let logits: Vec<_> = rescored.iter().map(|row| row.logit).collect();
        let wild = judge_logits(self.objective, &logits).map(|(_, harm)| harm);
        let turned_round = match &mut self.opening {
            Some((probes, rows)) => {
                judge_new_rows(self.objective, &[], &rescore(network, probes, rows)?)
            }
            None => None,
        };
        Ok(self
            .harm
            .or(wild)
            .or(turned_round)
            .or_else(|| judge_scaled(self.objective, &rescored, scale)))
    }
}
