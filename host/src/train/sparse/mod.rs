//! Training a sparse model: inferring its schema from the first rows, and a pass over a stream.

mod advice;
mod monitor;
mod pipeline;
mod stored;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use monitor::Monitor;
pub use monitor::RecentLoss;
use pipeline::{End, Feed, Pipeline, Sieve};
use stored::Stored;

use super::run::{Fit, Run};
use super::{Observer, Report, Training};
use crate::Result;
use crate::flag::SAMPLE_ROWS;
use crate::model::{Learner, Network};
use crate::read::{Data, Stream};
use crate::schema::{Encoder, Inferred, Purpose, Rows, Schema, Start, infer_from_data};
use crate::sparse::{self, check_shape};
use crate::table::{Skipped, Table};
use crate::target::find_label;

/// After so long a wait for the first rows, the user is told why.
const SLOW_START: Duration = Duration::from_secs(2);

type Sample = Vec<Box<dyn Table>>;

pub(super) fn train(
    training: &Training,
    data: &Data,
    observer: &mut dyn Observer,
) -> Result<(Learner, Report)> {
    let mut stream = data.open(training.schema.expected())?;
    let (inferred, sample) = infer_schema(training, data, &mut stream, observer)?;
    let Inferred { schema, undecided, dated } = inferred;
    let first_rows = encode_sample(&schema, &sample).flatten().find(|rows| !rows.is_empty());
    if let Some(warning) = first_rows.and_then(|rows| advice::heavy_value(&schema, &rows)) {
        observer.notice(warning);
    }
    let values = || distinct_values(&schema, &sample);
    let mut network =
        sparse::Network::untrained(&schema, &training.network, &training.learning, values)?;
    network.novelty.dated = dated;
    let mut learner = Learner::assemble(schema, Network::Sparse(network));
    stream.put_back(sample);
    let mut report = fit(Run::new(training, data, &mut learner, observer)?, stream)?;
    report.advice.extend(advice::late_values(&learner, &undecided)?);
    Ok((learner, report))
}

pub(super) fn resume(
    training: &Training,
    learner: &mut Learner,
    data: &Data,
    observer: &mut dyn Observer,
) -> Result<Report> {
    check_shape(&training.network, &learner.schema, learner.predictor().core()?.connections())?;
    learner.set_options(&training.learning)?;
    learner.schema.ignore_later(&training.schema.ignore);
    let target = &mut learner.schema.origin.target;
    if target.column.is_none() && training.schema.label.is_some() {
        target.column.clone_from(&training.schema.label);
        target.positive.clone_from(&training.schema.positive);
    }
    let mut stream = data.open(learner.schema.expected())?;
    let first = stream.sample(1, || !observer.should_stop())?;
    let changes = advice::changes(learner, &first)?;
    stream.put_back(first);
    let mut report = fit(Run::new(training, data, learner, observer)?, stream)?;
    report.advice.extend(changes);
    Ok(report)
}

fn infer_schema(
    training: &Training,
    data: &Data,
    stream: &mut Stream,
    observer: &mut dyn Observer,
) -> Result<(Inferred, Sample)> {
    let options = &training.schema;
    let len = options.sample_len();
    let started = Instant::now();
    let mut has_told = false;
    let mut keep_waiting = || {
        if !has_told && started.elapsed() > SLOW_START {
            has_told = true;
            let now = SAMPLE_ROWS.with(0);
            observer.waiting(
                format!(
                    "waiting for {len} rows to tell numbers from categories; {now} starts at once"
                )
                .into(),
            );
        }
        !observer.should_stop()
    };
    let mut sample = stream.sample(len, &mut keep_waiting)?;
    let first = sample.first().ok_or_else(|| data.no_rows(&Skipped::default()))?;
    let label_at = Some(find_label(first.header(), options.label.as_deref())?);
    let start = Start { data, tables: &mut sample, rest: stream };
    let keep_reading = || !observer.should_stop();
    let inferred = infer_from_data(options, start, label_at, training.shuffle, keep_reading)?;
    Ok((inferred, sample))
}

/// The sample's rows, passing over bad ones, which the run itself will report.
fn encode_sample<'a>(
    schema: &'a Schema,
    sample: &'a [Box<dyn Table>],
) -> impl Iterator<Item = Result<Rows>> {
    let encoder = Encoder::new(schema, Purpose::Learning, true);
    sample.iter().map(move |table| encoder.encode(&**table))
}

fn distinct_values(schema: &Schema, sample: &[Box<dyn Table>]) -> Result<Vec<u64>> {
    let mut seen = vec![HashSet::new(); schema.fields()];
    for rows in encode_sample(schema, sample) {
        let rows = rows?;
        for (field, &value) in (0..schema.fields()).cycle().zip(&rows.values) {
            seen[field].insert(value);
        }
        for extra in &rows.extras {
            seen[extra.field as usize].insert(extra.value);
        }
    }
    Ok(seen.iter().map(|values| values.len() as u64).collect())
}

/// Trains on the run's data, of which `stream` is the first reading.
fn fit(mut run: Run, stream: Stream) -> Result<Report> {
    let schema = run.learner.schema.clone();
    let encoder = Encoder::new(&schema, Purpose::Learning, run.data.options.skip_bad_rows);
    let is_read_again = run.training.epochs.is_some_and(|epochs| epochs > 1);
    let source = if run.training.shuffle || is_read_again && !run.data.is_repeatable()? {
        let mut sieve = Sieve::new(&mut run.validation, true);
        let stored =
            Stored::read((stream, &encoder), &mut sieve, &mut run.report.skipped, run.observer)?;
        Source::Stored(stored.into())
    } else {
        Source::Read(Some(stream))
    };
    run.fit(Passes { encoder: &encoder, source })
}

/// Passes over rows, each learned as it comes.
struct Passes<'a> {
    encoder: &'a Encoder<'a>,
    source: Source,
}

enum Source {
    /// The data, which is opened anew unless it is open already.
    Read(Option<Stream>),
    Stored(Box<Stored>),
}

impl Fit for Passes<'_> {
    const KEEPS_BEST_EPOCH: bool = true;

    fn usual_epochs(&self) -> usize {
        1
    }

    fn epoch(&mut self, number: usize, run: &mut Run) -> Result<f64> {
        let Training { shuffle, allow_sorted, .. } = *run.training;
        let seed = run.learner.seed();
        let network = run.learner.network.sparse_mut()?;
        let mut monitor = Monitor::new(number, network, allow_sorted || shuffle);
        let end = match &mut self.source {
            Source::Stored(stored) => {
                let seed = seed ^ network.rows().rotate_left(32);
                pass(run, stored.feed(shuffle.then_some(seed)), None, &mut monitor)?
            }
            Source::Read(stream) => {
                let stream = match stream.take() {
                    Some(stream) => stream,
                    None => run.data.open(run.learner.schema.expected())?,
                };
                pass(run, (stream, self.encoder), Some(number == 1), &mut monitor)?
            }
        };
        run.report.stopped = end == End::Stopped;
        let network = run.learner.network.sparse_mut()?;
        if number == 1 {
            monitor.fill(&mut run.report, &run.learner.schema, network);
        }
        // A stream may be stopped before its first row, if there is a model to keep.
        if run.report.rows == 0 && !(run.report.stopped && network.rows() > 0) {
            return Err(run.data.no_rows(&run.report.skipped));
        }
        Ok(monitor.log_loss())
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        run.learner.schema.origin.target.remember_negative(self.encoder.labels.negative());
        Ok(())
    }
}

/// Learns from all that `feed` has. If rows are still to be held out of it, `keeps_held` says whether
/// validation needs them.
fn pass(
    run: &mut Run,
    mut feed: impl Feed,
    keeps_held: Option<bool>,
    monitor: &mut Monitor,
) -> Result<End> {
    let mut saved_rows = run.learner.network.sparse_mut()?.rows();
    let mut sifted = 0;
    loop {
        let pause_at = run.next_checkpoint();
        let network = run.learner.network.sparse_mut()?;
        let mut sieve =
            keeps_held.map(|keeps| Sieve { sifted, ..Sieve::new(&mut run.validation, keeps) });
        let pipeline = Pipeline { network, sieve: sieve.as_mut(), monitor, observer: run.observer };
        let end = pipeline.run(&mut feed, pause_at)?;
        sifted = sieve.map_or(0, |sieve| sieve.sifted);
        monitor.check()?;
        if end != End::Paused {
            return Ok(end);
        }
        // One label alone may be the start of rows that are sorted by it.
        let share = network.core.network.positive_share();
        let is_worth_saving = network.rows() > saved_rows && share > 0.0 && share < 1.0;
        if is_worth_saving {
            saved_rows = network.rows();
        }
        run.checkpoint(is_worth_saving)?;
    }
}
