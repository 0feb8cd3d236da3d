//! The average row that a row's contributions are measured from.

use super::Map;
use super::fit::{Buckets, fit_parts, key_of};
use super::parts::Parts;
use super::sample::Sample;
use crate::flag::BASELINE;
use crate::model::{Predictor, Scratch};
use crate::read::{Data, Stream};
use crate::schema::{Encoder, Purpose, Rows};
use crate::{Message, Result};

/// Of more rows than this, an evenly spread part is averaged.
const MOST_ROWS: usize = 32_768;
/// Fewer rows than this say too little about an average one.
const LEAST_ROWS: usize = 100;
/// Values with fewer rows than this share one effect. A value that is there once would otherwise be
/// credited with all that its row's pairs add.
const LEAST_ROWS_OF_VALUE: u32 = 5;

/// What a model's parts add to an average row. It belongs to the model as it was when this was made.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    /// For each field, the bucket of each key that has its own.
    buckets: Vec<Map<u32, u32>>,
    /// None if there were too few rows.
    parts: Vec<AveragePart>,
}

#[derive(Clone, Debug)]
struct AveragePart {
    mean: f32,
    /// Each of its fields, with the separate effect that the part carries for each bucket.
    effects: Vec<(usize, Vec<f32>)>,
}

impl Baseline {
    /// What to tell the user if there were too few rows to average.
    pub fn warning(&self) -> Option<Message> {
        let text = format!(
            "there are fewer than {LEAST_ROWS} rows to average, so contributions are measured from zero; give typical rows with {BASELINE}"
        );
        self.parts.is_empty().then(|| text.into())
    }

    /// What all parts together add to an average row.
    pub(super) fn total(&self) -> f64 {
        self.parts.iter().map(|part| f64::from(part.mean)).sum()
    }

    /// Takes each part's mean off the `contributions` to a located row, and moves the fields'
    /// separate effects from the larger parts to the fields' own, which come first.
    pub(super) fn apply(&self, rows: &Rows, row: usize, contributions: &mut [f32]) {
        let bucket = |(field, of_key): (usize, &Map<u32, u32>)| {
            of_key.get(&key_of(rows, row, field)).copied().unwrap_or(0) as usize
        };
        let buckets: Vec<_> = self.buckets.iter().enumerate().map(bucket).collect();
        for (part, AveragePart { mean, effects }) in self.parts.iter().enumerate() {
            contributions[part] -= mean;
            for (field, effects) in effects {
                let effect = effects[buckets[*field]];
                contributions[part] -= effect;
                contributions[*field] += effect;
            }
        }
    }
}

impl Predictor<'_> {
    /// The rows of `data` that a [baseline](Predictor::baseline) needs.
    pub fn baseline_rows(&self, data: &Data) -> Result<Rows> {
        self.sample(data, MOST_ROWS, |_| Ok(())).map(|(rows, _)| rows)
    }

    /// The same for data that is being read, which loses nothing. Of data that can be read only
    /// once, they are the first rows.
    pub(super) fn own_baseline_rows(&self, data: &Data, stream: &mut Stream) -> Result<Rows> {
        let tables = stream.sample(MOST_ROWS + 1, || true)?;
        let encoder = Encoder::new(self.schema, Purpose::Predicting, data.options.skip_bad_rows);
        let mut first = Sample::new(usize::MAX);
        let mut held = 0;
        for table in &tables {
            first.add(&encoder.encode(&**table)?)?;
            held += table.rows();
        }
        stream.put_back(tables);
        if held > MOST_ROWS && data.is_repeatable()? {
            return self.baseline_rows(data);
        }
        Ok(first.rows.select(0..first.rows.len().min(MOST_ROWS)))
    }

    /// What the model makes of an average one of `rows`.
    pub fn baseline(&self, rows: &Rows) -> Result<Baseline> {
        let parts = Parts::new(*self.sparse()?);
        if rows.len() < LEAST_ROWS {
            return Ok(Baseline::default());
        }
        let rows = &mut rows.clone();
        self.logits(rows, &mut Scratch::default())?;
        let weights = vec![1.0; rows.len()];
        let buckets = Buckets::of_fields(rows, &weights, LEAST_ROWS_OF_VALUE)?;
        let mut averages = Vec::new();
        fit_parts(&parts, rows, &buckets, &weights, |fit| {
            averages.push(AveragePart { mean: fit.mean, effects: fit.effects });
        })?;
        let buckets = buckets.into_iter().map(|field| field.of_key).collect();
        Ok(Baseline { buckets, parts: averages })
    }
}
