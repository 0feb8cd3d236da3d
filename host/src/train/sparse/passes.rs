//! The passes of a sparse model over the data of a run: in what order the rows come, and what is
//! made of the model after each.

use std::collections::HashSet;

use super::intake::Intake;
use super::later::Later;
use super::monitor::Monitor;
use super::pipeline::{End, Feed, Pipeline, Reading};
use super::rehearsal::{Plan, Rehearsal};
use super::smoothing::{Scale, Smoothing};
use super::stored::Stored;
use super::window::Window;
use crate::Result;
use crate::health::Harm;
use crate::read::Stream;
use crate::schema::{Encoder, Purpose};
use crate::train::run::{Fit, Run};
use crate::train::{Report, Training};

/// Trains on the run's data, of which `stream` is the first reading.
pub(super) fn fit(mut run: Run, stream: Stream) -> Result<Report> {
    let schema = run.learner.schema.clone();
    let encoder = Encoder::new(&schema, Purpose::Learning, run.data.options.skip_bad_rows);
    let Training { shuffle, no_shuffle, window, epochs, .. } = *run.training;
    let is_repeatable = run.data.is_repeatable()?;
    let history = &mut run.learner.network.sparse_mut()?.history;
    // Learning each row at once leaves no record, so that runs of it add up to the bytes of one.
    let live = run.training.is_live();
    if !live {
        history.shuffle = shuffle || history.shuffle && !no_shuffle && window.is_none();
        history.window = window.or(history.window);
    }
    let window = if live { Some(0) } else { history.window };
    // A stream may never end, so it is held in memory only at the user's word.
    let shuffle = shuffle || run.training.is_sorted || history.shuffle && !live && is_repeatable;

    let is_new = run.learner.rows() == 0;
    let mut rehearsal = None;
    if is_new && epochs.is_none() && window != Some(0) {
        rehearsal = Rehearsal::new(run.learner.network.sparse_mut()?)?;
    }
    // Rows that are learned at once give the same model as rows that come one at a time.
    let scales = if window == Some(0) { Vec::new() } else { Scale::of_bins(&schema) };

    let source = if shuffle || epochs.is_some_and(|epochs| epochs > 1) && !is_repeatable {
        let mut intake = Intake::new(run.validation.holdout);
        let reading = Reading { stream, encoder: &encoder, passed_over: &run.training.passed_over };
        let stored = Stored::read(reading, &mut intake, &mut run.report.skipped, run.observer)?;
        note_intake(&mut run, intake)?;
        Source::Stored(stored.into())
    } else {
        Source::Read(Some(stream))
    };
    let earlier = run.learner.network.sparse_mut()?.history.ahead;
    run.fit(Passes {
        encoder: &encoder,
        source,
        order: Order { shuffle, window, earlier },
        later: None,
        scales,
        rehearsal,
        planned: Vec::new(),
        losses: Vec::new(),
    })
}

/// Keeps the rows that were held out, and has the model remember the inputs.
fn note_intake(run: &mut Run, intake: Intake) -> Result<()> {
    run.validation.batches.extend(intake.held);
    let history = &mut run.learner.network.sparse_mut()?.history;
    // Remembering one input may push another out of the history.
    let mut known: HashSet<_> = history.inputs.iter().copied().collect();
    for (name, digest) in intake.inputs.into_iter().filter(|(_, digest)| digest.rows > 0) {
        let is_repeated = !known.insert(digest);
        run.report.inputs.push((name, is_repeated));
        if !run.report.stopped && !run.training.is_live() {
            history.remember(digest);
        }
    }
    Ok(())
}

/// Passes over rows, each learned as it comes.
struct Passes<'a> {
    encoder: &'a Encoder<'a>,
    source: Source,
    order: Order,
    /// What the first pass found. The rows of the others are no longer new to the model.
    later: Option<Later>,
    /// What is smoothed.
    scales: Vec<Scale>,
    /// What will tell whether a new model needs further passes, if the table is small.
    rehearsal: Option<Rehearsal>,
    /// What that found for each of those passes. It takes the place of `later`.
    planned: Vec<Later>,
    /// For each pass so far, the loss on later rows and that of their best constant.
    losses: Vec<Option<[f64; 2]>>,
}

enum Source {
    /// The data, which is opened anew unless it is open already.
    Read(Option<Stream>),
    Stored(Box<Stored>),
}

/// In what order rows are learned.
#[derive(Clone, Copy)]
struct Order {
    shuffle: bool,
    window: Option<usize>,
    /// The scale and shift that earlier runs found.
    earlier: Option<[f32; 2]>,
}

impl Order {
    /// Whether the model is meant for later rows, rather than for the very next one.
    fn is_calibrated(self) -> bool {
        self.window != Some(0)
    }
}

/// One pass under way.
struct Pass {
    order: Order,
    intake: Intake,
    window: Window,
    smoothing: Smoothing,
    monitor: Monitor,
}

impl Fit for Passes<'_> {
    const KEEPS_BEST_EPOCH: bool = true;

    fn usual_epochs(&self) -> usize {
        1
    }

    fn epoch(&mut self, number: usize, run: &mut Run) -> Result<f64> {
        let order = self.order;
        let seed = run.learner.seed();
        let network = run.learner.network.sparse_mut()?;
        let max_crosses = network.core.stage.max_crosses();
        let mut later = &mut self.later;
        let mut rehearsed;
        if !self.planned.is_empty() {
            rehearsed = Some(self.planned.remove(0));
            later = &mut rehearsed;
            network.core.stage.set_max_crosses(0);
        }
        let mut pass = Pass {
            order,
            intake: Intake::default(),
            smoothing: Smoothing { scales: self.scales.clone(), rows: network.rows() },
            window: Window::new(if order.shuffle { Some(0) } else { order.window }, network),
            monitor: Monitor::new(number, network),
        };
        pass.monitor.tells_predictions = run.training.is_live();
        let end = match &mut self.source {
            Source::Stored(stored) => {
                let seed = seed ^ network.rows().rotate_left(32);
                pass.intake.rehearsal = self.rehearsal.take();
                pass.learn(run, stored.feed(order.shuffle.then_some(seed)), later)?
            }
            Source::Read(stream) => {
                let stream = match stream.take() {
                    Some(stream) => stream,
                    None => run.data.open(run.learner.schema.expected())?,
                };
                pass.intake = Intake::new(run.validation.holdout);
                pass.intake.rehearsal = self.rehearsal.take();
                let passed_over = &run.training.passed_over;
                pass.learn(run, Reading { stream, encoder: self.encoder, passed_over }, later)?
            }
        };
        run.learner.schema.count_learned(pass.monitor.rows());
        run.report.stopped = end == End::Stopped;
        run.report.harm = pass.judge(run, later)?;
        self.losses.push(later.as_ref().and_then(Later::losses));
        self.rehearsal = pass.intake.rehearsal.take();
        run.learner.network.sparse_mut()?.core.stage.set_max_crosses(max_crosses);
        if number == 1 {
            let network = run.learner.network.sparse_mut()?;
            pass.monitor.fill(&mut run.report, &run.learner.schema, network);
            // A stream may be stopped before its first row, if there is a model to keep.
            if run.report.rows == 0 && !(run.report.stopped && network.rows() > 0) {
                return Err(run.data.no_rows(&run.report.skipped));
            }
            note_intake(run, pass.intake)?;
        }
        Ok(pass.monitor.log_loss())
    }

    fn further_epochs(&mut self, run: &mut Run) -> Result<usize> {
        if run.report.harm.is_none()
            && let Some(probes) = &self.later
            && let Some(rehearsal) = self.rehearsal.take()
            && let Some((Plan { scales, later }, rows)) = rehearsal.plan(
                &run.learner.schema,
                run.learner.network.sparse_mut()?,
                probes,
                run.observer,
            )?
        {
            self.source = Source::Stored(rows.into());
            self.scales = scales;
            self.planned = later;
        }
        Ok(self.planned.len())
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        let losses = self.losses[run.report.kept_epoch - 1];
        run.report.later_log_loss = losses.map(|[loss, _]| loss);
        run.report.later_constant_log_loss = losses.map(|[_, constant]| constant);
        if let Some(choices) = run.report.choices_per_row
            && let Some(loss) = &mut run.report.later_log_loss
        {
            *loss *= choices;
            run.report.later_constant_log_loss = Some(run.report.constant_log_loss);
        }
        run.learner.schema.origin.target.remember_negative(self.encoder.labels.negative());
        Ok(())
    }
}

impl Pass {
    /// Learns from all that `feed` has, with any checkpoints on the way.
    fn learn(
        &mut self,
        run: &mut Run,
        mut feed: impl Feed,
        later: &mut Option<Later>,
    ) -> Result<End> {
        let mut saved_rows = self.window.known_rows;
        loop {
            let pause_at = run.next_checkpoint();
            let network = run.learner.network.sparse_mut()?;
            let Self { intake, window, smoothing, monitor, .. } = self;
            let end =
                Pipeline { network, intake, window, smoothing, monitor, observer: run.observer }
                    .run(&mut feed, pause_at)?;
            if end != End::Paused {
                return Ok(end);
            }
            // One label alone may be the start of rows that are sorted by it.
            let share = network.core.network.positive_share();
            let rows = network.rows();
            if rows > saved_rows && share > 0.0 && share < 1.0 {
                let harm = self.judge(run, later)?;
                run.checkpoint(harm)?;
                saved_rows = rows;
            }
            run.wait_for_next_checkpoint();
        }
    }

    /// Calibrates the model as it stands, and gives any reason not to save it.
    fn judge(&self, run: &mut Run, later: &mut Option<Later>) -> Result<Option<Harm>> {
        let is_calibrated = self.order.is_calibrated();
        if self.monitor.is_first_pass() {
            *later =
                Some(self.monitor.probes.later(&self.window, is_calibrated, self.order.earlier));
        }
        let Some(later) = later else { return Ok(None) };
        let harm = later.finish(run.learner.network.sparse_mut()?, is_calibrated)?;
        // Shuffling is a window that holds every row.
        let window = if self.order.shuffle { u64::MAX } else { self.window.capacity() };
        let sorted = if run.training.allow_sorted { None } else { self.window.runs.harm(window) };
        Ok(sorted.or(harm))
    }
}
