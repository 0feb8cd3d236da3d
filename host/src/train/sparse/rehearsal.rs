//! How many passes a small table needs. Copies of the untrained model rehearse on most of its rows,
//! and are measured on the others after each pass.
//!
//! A row's own label is in the tallies of a cross from the second pass on. So further passes go
//! without crosses, and are made only if they beat one pass with them.

use rayon::prelude::*;

use super::intake::Intake;
use super::later::Later;
use super::monitor::Monitor;
use super::pipeline::Pipeline;
use super::smoothing::{Scale, Smoothing};
use super::stored::Stored;
use super::window::Window;
use crate::Result;
use crate::health::Ahead;
use crate::schema::{Rows, Schema};
use crate::sparse::Network;
use crate::train::Observer;

/// A table is small if it has at most so many rows, and one pass steps at most so many weights.
const MOST_ROWS: usize = 25_000;
const MOST_STEPS: usize = 64 << 20;
/// Fewer rows cannot tell one model from another.
const FEWEST_ROWS: usize = 50;
const MOST_PASSES: usize = 30;
/// The rows are cut into so many parts. Each copy leaves out one, starting from the last, and there
/// are as many copies as it takes to leave out enough rows.
const PARTS: usize = 5;
const ENOUGH_LEFT_OUT: usize = 750;
/// A pass must bring the loss below this share of the best so far.
const WORTHWHILE: f64 = 0.995;
/// All further passes together must gain so many standard errors.
const CHANCE: f64 = 1.0;

/// What a rehearsal needs, which is gathered during the first pass.
pub(super) struct Rehearsal {
    untrained: Network,
    rows: Rows,
    /// The most values, listed ones included, that a small table has.
    most_values: usize,
}

/// The passes that a rehearsal has found best.
#[derive(Default)]
pub(super) struct Plan {
    /// What the passes after the first smooth.
    pub scales: Vec<Scale>,
    /// What the rows that were left out say of the model after each of those.
    pub later: Vec<Later>,
}

/// A copy of the model, with the rows that it learns and those that it is measured on.
struct Understudy {
    network: Network,
    learned: Stored,
    left_out: Rows,
}

impl Rehearsal {
    /// There is none for a network so large that no table is small.
    pub fn new(untrained: &Network) -> Result<Option<Self>> {
        let connections = *untrained.core.predictor().connections();
        let most_values = MOST_STEPS / connections.longest_row();
        if most_values < FEWEST_ROWS * connections.fields() {
            return Ok(None);
        }
        Ok(Some(Self { untrained: untrained.try_clone()?, rows: Rows::default(), most_values }))
    }

    /// Keeps more rows, or gives up if they show that the table is not small.
    pub fn keep(mut self, rows: &Rows) -> Option<Self> {
        let values = |rows: &Rows| rows.values.len() + rows.extras.len();
        if self.rows.len() + rows.len() > MOST_ROWS
            || values(&self.rows) + values(rows) > self.most_values
        {
            return None;
        }
        self.rows.extend(rows, (0..rows.len()).filter(|&row| rows.weight(row) > 0.0));
        Some(self)
    }

    /// Rehearses, given the `trained` model after its real first pass and what its `probes` say. Gives
    /// the plan and all rows, if further passes are worth making.
    pub fn plan(
        self,
        schema: &Schema,
        trained: &Network,
        probes: &Later,
        observer: &mut dyn Observer,
    ) -> Result<Option<(Plan, Stored)>> {
        let is_constant = self.rows.labels.windows(2).all(|pair| pair[0] == pair[1]);
        if self.rows.len() < FEWEST_ROWS || is_constant {
            return Ok(None);
        }
        let bins = Scale::of_bins(schema);
        let few_numbers = Scale::of_few_numbers(schema);
        let mut choices = vec![bins.clone()];
        if !few_numbers.is_empty() {
            choices.push([bins.clone(), few_numbers].concat());
        }
        let mut copies = self.copies()?;
        let first = pass(&mut copies, 1, &bins, probes)?;
        // With fewer rows, the copies may miss the crosses that further passes would have to beat.
        if has_crosses(trained) && !copies.iter().any(|copy| has_crosses(&copy.network)) {
            return Ok(None);
        }
        let mut best = Plan::default();
        for scales in choices {
            let copies = copies.iter().map(Understudy::try_clone).collect::<Result<_>>()?;
            let later = further_passes(copies, &scales, &first, observer)?;
            if let Some(last) = later.last()
                && last.gain_over(&first) > CHANCE
                && best.later.last().is_none_or(|best| last.loss() < best.loss())
            {
                best = Plan { scales, later };
            }
        }
        if best.later.is_empty() || observer.should_stop() {
            return Ok(None);
        }
        Ok(Some((best, Stored::new(self.rows)?)))
    }

    fn copies(&self) -> Result<Vec<Understudy>> {
        let len = self.rows.len();
        let count = (ENOUGH_LEFT_OUT * PARTS).div_ceil(len).min(PARTS);
        let copy = |part: usize| {
            let left_out = part * len / PARTS..(part + 1) * len / PARTS;
            Ok(Understudy {
                network: self.untrained.try_clone()?,
                learned: Stored::new(
                    self.rows.select((0..left_out.start).chain(left_out.end..len)),
                )?,
                left_out: self.rows.select(left_out).into_learned(&self.untrained.forks),
            })
        };
        (PARTS - count..PARTS).map(copy).collect()
    }
}

fn has_crosses(network: &Network) -> bool {
    !network.core.stage.crosses().list().is_empty()
}

/// The results of the passes after the first, up to the best. There are none if the first is that.
fn further_passes(
    mut copies: Vec<Understudy>,
    scales: &[Scale],
    first: &Later,
    observer: &mut dyn Observer,
) -> Result<Vec<Later>> {
    let mut results = Vec::new();
    let mut best_loss = first.loss();
    let mut best_pass = 1;
    for number in 2..=MOST_PASSES {
        let later = pass(&mut copies, number, scales, first)?;
        if later.loss() < WORTHWHILE * best_loss {
            best_loss = later.loss();
            best_pass = number;
        }
        results.push(later);
        // The later a pass, the less it gains, and the more easily chance hides that.
        if number > best_pass + best_pass / 2 || observer.should_stop() {
            break;
        }
    }
    results.truncate(best_pass - 1);
    Ok(results)
}

/// Has each copy make a pass, and measures them all. `earlier` findings give the label rate.
fn pass(
    copies: &mut [Understudy],
    number: usize,
    scales: &[Scale],
    earlier: &Later,
) -> Result<Later> {
    let results: Vec<_> = copies.par_iter_mut().map(|copy| copy.pass(number, scales)).collect();
    let mut predictions = Vec::new();
    let mut rows = Rows::default();
    for (copy, logits) in copies.iter().zip(results) {
        let left_out = &copy.left_out;
        for (row, logit) in logits?.into_iter().enumerate() {
            let label = left_out.labels[row];
            predictions.push(Ahead { logit, label, weight: left_out.weight(row) });
        }
        rows.extend(left_out, 0..left_out.len());
    }
    make_weights_relative(&mut predictions);
    Ok(earlier.left_out(predictions, rows))
}

/// As in learning, the scale of the weights must not matter, nor one heavy row outweigh all others.
fn make_weights_relative(predictions: &mut [Ahead]) {
    let mut weights: Vec<_> = predictions.iter().map(|row| row.weight).collect();
    weights.sort_unstable_by(f32::total_cmp);
    let Some((&heaviest, others)) = weights.split_last() else { return };
    let most = heaviest.min(others.iter().sum::<f32>() / (others.len() as f32).sqrt());
    for row in predictions {
        row.weight = row.weight.min(most) / most;
    }
}

impl Understudy {
    fn try_clone(&self) -> Result<Self> {
        let network = self.network.try_clone()?;
        Ok(Self { network, learned: self.learned.clone(), left_out: self.left_out.clone() })
    }

    /// Makes a pass, and gives the raw logits of the rows that it leaves out.
    fn pass(&mut self, number: usize, scales: &[Scale]) -> Result<Vec<f32>> {
        let network = &mut self.network;
        if number > 1 {
            network.core.stage.set_max_crosses(0);
        }
        Pipeline {
            intake: &mut Intake::default(),
            window: &mut Window::new(network.history.window, network),
            smoothing: &mut Smoothing { scales: scales.to_vec(), rows: network.rows() },
            monitor: &mut Monitor::new(number, network),
            observer: &mut (),
            network,
        }
        .run(&mut self.learned.feed(None), None)?;
        network.raw_logits(&mut self.left_out)
    }
}
