//! Training a sparse model: inferring its schema from the first rows, and a pass over a stream.

mod advice;
mod classes;
mod intake;
mod later;
mod monitor;
mod passes;
mod pipeline;
mod rehearsal;
mod smoothing;
mod stored;
mod window;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use passes::fit;

use super::run::Run;
use super::{Observer, Report, Training};
use crate::Result;
use crate::flag::SAMPLE_ROWS;
use crate::model::{Learner, Network};
use crate::options::ObjectiveKind;
use crate::read::{Data, Stream};
use crate::schema::{Encoder, Inferred, Purpose, Rows, Schema, Start, infer_from_data};
use crate::sparse::width::{FIRST_ROWS, SMALL_TABLE};
use crate::sparse::{self, check_shape};
use crate::table::{Skipped, Table};
use crate::target::{SCALE_ROWS, find_label};

/// After so long a wait for the first rows, the user is told why.
const SLOW_START: Duration = Duration::from_secs(2);

type Sample = Vec<Box<dyn Table>>;

pub(super) fn train(
    training: &Training,
    data: &Data,
    observer: &mut dyn Observer,
) -> Result<(Learner, Report)> {
    let mut stream = data.open(training.schema.expected())?;
    let (inferred, mut sample) = infer_schema(training, data, &mut stream, observer)?;
    let Inferred { mut schema, undecided, dated } = inferred;
    classes::grow_tree(&mut schema, &sample, training.schema.sample_len());
    if let Some(notice) = schema.index_notice(&training.schema) {
        observer.notice(notice);
    }
    let first_rows = encode_sample(&schema, &sample).flatten().find(|rows| !rows.is_empty());
    if let Some(warning) = first_rows.and_then(|rows| advice::heavy_value(&schema, &rows)) {
        observer.notice(warning);
    }
    let large_table = large_table(training, data, &schema, &mut sample, &mut stream, observer)?;
    let values = || distinct_values(&schema, &sample);
    let mut network = sparse::Network::untrained(
        &schema,
        &training.network,
        &training.learning,
        large_table.as_ref(),
        values,
    )?;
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
    let lacks_scale = learner.schema.target().first_amounts.is_some();
    let len = if lacks_scale { training.schema.sample_len().max(SCALE_ROWS) } else { 1 };
    let first = stream.sample(len, || !observer.should_stop())?;
    if lacks_scale {
        let mut all = Rows::default();
        for rows in encode_sample(&learner.schema, &first).flatten() {
            all.extend(&rows, 0..rows.len().min(len - all.len()));
        }
        learner.fit_scale(&all)?;
    }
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
    let least = if options.has_amounts() { SCALE_ROWS } else { 0 };
    let mut sample = stream.sample(len.max(least), &mut keep_waiting)?;
    let first = sample.first().ok_or_else(|| data.no_rows(&Skipped::default()))?;
    let label_at = find_label(first.header(), options.label.as_deref())?;
    let mut options = options.clone();
    if options.objective == Some(ObjectiveKind::Multiclass)
        && options.classes.is_empty()
        && data.is_repeatable()?
    {
        options.classes =
            classes::find_all(&options, &first.header().names[label_at], data, observer)?;
    }
    let start = Start { data, tables: &mut sample, rest: stream };
    let keep_reading = || !observer.should_stop();
    let inferred = infer_from_data(
        &options,
        start,
        Some(label_at),
        training.shuffle || training.is_sorted,
        keep_reading,
    )?;
    Ok((inferred, sample))
}

/// The first rows, unless the table is small. Finding that out may add to the `sample`.
fn large_table(
    training: &Training,
    data: &Data,
    schema: &Schema,
    sample: &mut Sample,
    stream: &mut Stream,
    observer: &mut dyn Observer,
) -> Result<Option<Rows>> {
    let rows_in = |sample: &Sample| sample.iter().map(|table| table.rows()).sum::<usize>();
    // A learner that follows a pipe must not wait, so its sample has to do.
    let is_live =
        (training.is_live() || training.schema.sample_rows.is_some()) && !data.is_repeatable()?;
    let enough = if is_live { training.schema.sample_len() } else { SMALL_TABLE };
    if rows_in(sample) < enough {
        sample.extend(stream.sample(enough - rows_in(sample), || !observer.should_stop())?);
    }
    if rows_in(sample) < enough || enough < FIRST_ROWS {
        return Ok(None);
    }
    let mut first_rows = Rows::default();
    for rows in encode_sample(schema, sample).flatten() {
        first_rows.extend(&rows, 0..rows.len().min(FIRST_ROWS - first_rows.len()));
        if first_rows.len() == FIRST_ROWS {
            break;
        }
    }
    Ok(Some(first_rows))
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
