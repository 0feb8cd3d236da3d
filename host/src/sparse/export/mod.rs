//! Exporting a sparse model: choosing its values and tallies, and laying them out afresh.

mod tallies;
mod worth;

use bytemuck::{Zeroable, cast_slice};
use pairnet_core::Error::Malformed;
use pairnet_core::file::Emit;
use pairnet_core::simd::{LINE, Line, floats};
use pairnet_core::sparse::index::{self, Bucket, IndexEntry, Region};
use pairnet_core::sparse::{Weights, row_scale, sections};

use serde::Serialize;
use tallies::{Packed, TALLY_BYTES};
use worth::Slopes;

use super::Scorer;
use super::novelty::Novelty;
use crate::heap::{check_room, with_capacity};
use crate::options::Precision;
use crate::schema::Schema;
use crate::write::model_bytes;
use crate::{Error, Result};

/// The mean number of values in a bucket. An export never grows, so it is fuller than a learner.
const LOAD: u32 = 5;

const EXPORT: &str = "the export";

/// How many of a field's values an export has.
#[derive(Clone, Debug, Serialize)]
pub struct Kept {
    /// The field's name.
    pub name: String,
    /// Its values in the model.
    pub values: u32,
    /// Those in the export.
    pub kept: u32,
}

/// The file of an export, and what became of the values of each field.
pub(crate) struct Shrunk {
    pub bytes: Vec<u8>,
    pub fields: Vec<Kept>,
}

/// A value with its weight row.
#[derive(Clone, Copy)]
struct Value<'a> {
    field: usize,
    entry: IndexEntry,
    row: &'a [f32],
    /// The row's sum of squared gradients, which grows with how often the value is seen.
    evidence: f64,
    /// The loss that dropping it would add, for each weight that it takes.
    worth: f64,
}

impl Value<'_> {
    /// The least that it takes in an export.
    fn bytes(&self, precision: Precision) -> u64 {
        (self.row.len() * weight_size(precision) + size_of::<Bucket>() / LOAD as usize) as u64
    }

    fn worth_per_byte(&self, precision: Precision) -> f64 {
        self.worth * self.row.len() as f64 / self.bytes(precision) as f64
    }
}

/// How many of the best values and tallies an export has, and the least bytes that those take.
#[derive(Clone, Copy, Default)]
struct Choice {
    values: usize,
    tallies: usize,
    bytes: u64,
}

/// A model, taken apart for exporting.
pub(crate) struct Source<'a> {
    model: Scorer<'a>,
    schema: &'a Schema,
    /// Gives the sections of the schema and the notes, for an export with this count of unseen values.
    front: &'a dyn Fn(&Novelty, Emit),
    slopes: Slopes,
    /// Those that matter most come first.
    values: Vec<Value<'a>>,
}

impl<'a> Source<'a> {
    pub fn new(
        model: Scorer<'a>,
        schema: &'a Schema,
        front: &'a dyn Fn(&Novelty, Emit),
    ) -> Result<Self> {
        let core = &model.core;
        let connections = core.connections();
        let Weights::Floats(block) = core.weights() else {
            return Err(Error::usage(
                "an i8 export cannot be exported again; export the model that it was made from",
            ));
        };
        let count = (0..connections.fields()).map(|field| core.index().entries(field).count());
        let mut values = with_capacity(count.sum(), EXPORT)?;
        for (field, layout) in connections.layouts().iter().enumerate() {
            for entry in core.index().entries(field) {
                let start = entry.address as usize * connections.geometry().granule();
                let row = floats(block).get(start..start + usize::from(layout.len));
                let row = row.ok_or(Malformed("row address"))?;
                let evidence = row[usize::from(layout.state)].into();
                values.push(Value { field, entry, row, evidence, worth: 0.0 });
            }
        }
        let rows = values.iter().map(|value| (value.field, value.evidence, value.row));
        let slopes = Slopes::new(core, rows);
        for Value { field, row, evidence, worth, .. } in &mut values {
            *worth = *evidence * slopes.effect(*field, row) / row.len() as f64;
        }
        sort_descending(&mut values, |value| value.worth)?;
        Ok(Self { model, schema, front, slopes, values })
    }

    /// The export with every value, and the tallies as they are, if it has at most `budget` bytes.
    pub fn whole(&self, precision: Precision, budget: u64) -> Result<Option<Shrunk>> {
        let values: u64 = self.values.iter().map(|value| value.bytes(precision)).sum();
        let crosses = self.model.core.crosses().list();
        let tallies = crosses.last().map_or(0, |last| last.range().end * size_of::<Line>());
        if values + tallies as u64 > budget {
            return Ok(None);
        }
        let export = self.export(self.values.len(), None, precision)?;
        Ok(if export.bytes.len() as u64 <= budget { Some(export) } else { None })
    }

    /// The export with as many values and tallies as fit in `budget` bytes, or with none.
    pub fn fit(&self, precision: Precision, budget: u64) -> Result<Shrunk> {
        let crosses = self.model.core.crosses();
        let tallies = tallies::ranked(crosses)?;
        // A choice's bytes leave out the rest of the file, so each try makes room for the last
        // one's excess.
        let mut room = budget;
        loop {
            let choice = self.choose(&tallies, precision, room);
            let mut packed = None;
            if !crosses.is_in_bytes() {
                packed = Some(Packed::new(crosses, &tallies, choice.tallies, budget < u64::MAX)?);
            }
            let export = self.export(choice.values, packed.as_ref(), precision)?;
            let excess = (export.bytes.len() as u64).saturating_sub(budget);
            if excess == 0 || choice.bytes == 0 {
                return Ok(export);
            }
            room = choice.bytes.saturating_sub(excess);
        }
    }

    /// Takes the next value or the next tally, whichever is worth more for its bytes, while it fits.
    fn choose(&self, tallies: &[tallies::Entry], precision: Precision, room: u64) -> Choice {
        let mut choice = Choice::default();
        loop {
            let mut next = choice;
            let tally = tallies.get(choice.tallies);
            let to_beat = tally.map(|tally| f64::from(tally.worth) / TALLY_BYTES as f64);
            if let Some(value) = self.values.get(choice.values)
                && to_beat.is_none_or(|to_beat| value.worth_per_byte(precision) >= to_beat)
            {
                next.values += 1;
                next.bytes += value.bytes(precision);
            } else if tally.is_some() {
                next.tallies += 1;
                next.bytes += TALLY_BYTES;
            } else {
                return choice;
            }
            if next.bytes > room {
                return choice;
            }
            choice = next;
        }
    }

    /// The export with the first `kept` values, and its crosses `packed` or else as they are.
    fn export(&self, kept: usize, packed: Option<&Packed>, precision: Precision) -> Result<Shrunk> {
        let Scorer { core, novelty, .. } = &self.model;
        let connections = core.connections();
        // Frequent values go first: they get their home buckets, and their rows lie together.
        let mut values = with_capacity(kept, EXPORT)?;
        values.extend_from_slice(&self.values[..kept]);
        sort_descending(&mut values, |value| value.evidence)?;
        let regions = self.regions(&values);
        let bucket_count = regions.last().map_or(0, |last| last.range().end);
        let mut buckets = with_capacity(bucket_count, EXPORT)?;
        buckets.resize(bucket_count, Bucket::zeroed());
        let null_row = connections.longest_row() * weight_size(precision);
        let weights: usize = values.iter().map(|value| value.row.len()).sum();
        let size = weights * weight_size(precision) + 2 * null_row;
        let size = size.next_multiple_of(LINE * size_of::<f32>());
        let mut block = with_capacity(size, EXPORT)?;
        block.resize(null_row, 0);
        for value in &values {
            let address = block.len() / weight_size(precision) / connections.geometry().granule();
            let entry = IndexEntry { address: address as u32, ..value.entry };
            index::insert(&mut buckets[regions[value.field].range()], entry)
                .expect("a table has more slots than values");
            self.push_row(value, precision, &mut block);
        }
        block.resize(size, 0);
        drop(values);
        check_room(size + size_of_val(&*buckets), EXPORT)?;

        let novelty = novelty.with_dropped(self.dropped_shares(kept));
        let weights_tag = match precision {
            Precision::F32 => sections::FLOAT_WEIGHTS,
            Precision::I8 => sections::BYTE_WEIGHTS,
        };
        let bytes = model_bytes(|emit| {
            core.fixed_sections(emit);
            (self.front)(&novelty, emit);
            match packed {
                Some(packed) => packed.sections(emit),
                None => core.crosses().sections(emit),
            }
            emit(sections::REGIONS, cast_slice(&regions));
            emit(sections::BUCKETS, cast_slice(&buckets));
            emit(weights_tag, &block);
        });
        let mut fields = Vec::new();
        for (field, (old, new)) in core.index().regions().iter().zip(&regions).enumerate() {
            let name = self.schema.field_name(field);
            fields.push(Kept { name, values: old.values, kept: new.values });
        }
        Ok(Shrunk { bytes, fields })
    }

    fn regions(&self, values: &[Value]) -> Vec<Region> {
        let emptied = |old: &Region| Region { values: 0, ..*old };
        let mut regions: Vec<_> = self.model.core.index().regions().iter().map(emptied).collect();
        for value in values {
            regions[value.field].values += 1;
        }
        let mut start = 0;
        for region in &mut regions {
            region.start = start;
            region.buckets = region.values.div_ceil(LOAD).max(1);
            start += region.buckets;
        }
        regions
    }

    fn push_row(&self, value: &Value, precision: Precision, block: &mut Vec<u8>) {
        if precision == Precision::F32 {
            return block.extend_from_slice(cast_slice(value.row));
        }
        let weights = self.slopes.used(value.field, value.row);
        let largest = weights.clone().fold(0.0, |largest, weight| weight.abs().max(largest));
        let holds = |&code: &u8| row_scale(code) * f32::from(i8::MAX) >= largest;
        let code = (0..u8::MAX).find(holds).unwrap_or(u8::MAX);
        let state = self.model.core.connections().layouts()[value.field].state;
        let start = block.len();
        block.extend(
            weights.map(|weight| ((weight / row_scale(code)).round() as i8).cast_unsigned()),
        );
        // The lane that held the optimizer's state now holds the row's scale.
        block[start + usize::from(state)] = code;
    }

    /// For each field, about what share of the values in the data are not among the first `kept`.
    fn dropped_shares(&self, kept: usize) -> Vec<f64> {
        let schema = self.schema;
        let evidence = |values: &[Value]| {
            let mut totals = vec![0.0; schema.fields()];
            for value in values {
                totals[value.field] += value.evidence;
            }
            totals
        };
        let all = evidence(&self.values);
        let dropped = evidence(&self.values[kept..]);
        (0..schema.fields())
            .map(|field| dropped[field] / all[field].max(f64::MIN_POSITIVE))
            .collect()
    }
}

/// Sorts values, and keeps the order of equal ones. That takes memory for up to as many again.
fn sort_descending(values: &mut [Value], key: impl Fn(&Value) -> f64) -> Result<()> {
    check_room(size_of_val(values), EXPORT)?;
    values.sort_by(|a, b| key(b).total_cmp(&key(a)));
    Ok(())
}

fn weight_size(precision: Precision) -> usize {
    match precision {
        Precision::F32 => size_of::<f32>(),
        Precision::I8 => size_of::<i8>(),
    }
}
