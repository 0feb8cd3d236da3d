//! Scoring many candidates that share a context, such as 500 items for one user.
//!
//! The shared fields are looked up and summed once. Where the model or the rows do not allow that,
//! each candidate is made a whole row.

use pairnet_core::cell::{ABSENT, Cell};
use pairnet_core::simd::Line;
use pairnet_core::sparse::{Extra, Ranker};

use super::{Scorer, varying_fields};
use crate::schema::{Rows, Schema};
use crate::table::Entry;
use crate::text::quoted;
use crate::{Error, Result};

/// Where a column's cell is: at this position of each candidate, or of the context.
#[derive(Clone, Copy, Debug)]
enum Place {
    Candidate(usize),
    Context(usize),
}

/// Rows that differ only in some fields.
#[derive(Clone, Debug, Default)]
pub(crate) struct Candidates {
    /// The fields in which they differ, in ascending order.
    varying: Vec<usize>,
    /// One row, in which those fields are absent.
    shared: Rows,
    /// Each candidate's values for those fields.
    own: Rows,
    /// For each column; kept only to spare its allocation.
    places: Vec<Place>,
}

impl Candidates {
    pub fn len(&self) -> usize {
        self.own.len()
    }

    /// Reads cells as [`Predictor::predict_candidates`](crate::Predictor::predict_candidates) takes them.
    pub fn read<'e, E: Into<Entry<'e>> + Copy>(
        &mut self,
        schema: &Schema,
        context: &[impl Into<Entry<'e>> + Copy],
        varying_columns: &[usize],
        candidates: &[E],
    ) -> Result<()> {
        self.place_columns(schema, context.len(), varying_columns, candidates.len())?;
        let Self { varying, shared, own, places } = self;
        let candidates = candidates.chunks_exact(varying_columns.len());
        let read = |row: usize, candidate: &[E], field: usize, extras: &mut Vec<Extra>| {
            let entry_of = |column: usize| match places[column] {
                Place::Candidate(at) => candidate[at].into(),
                Place::Context(at) => context[at].into(),
            };
            schema.read_field(row, field, entry_of, extras).map_err(|(column, cause)| {
                let column = quoted(&schema.columns()[column]);
                Error::row(format!("row {}, column {column}", row + 1), cause)
            })
        };

        shared.values.resize(shared.fields, ABSENT);
        for field in (0..shared.fields).filter(|field| !varying.contains(field)) {
            shared.values[field] = read(0, &[], field, &mut shared.extras)?;
        }
        own.values.resize(candidates.len() * own.fields, ABSENT);
        for (place, &field) in varying.iter().enumerate() {
            let category = schema.category_column(field).map(|column| places[column]);
            let rows = own.values.chunks_exact_mut(own.fields).zip(candidates.clone());
            for (row, (values, candidate)) in rows.enumerate() {
                values[place] = if let Some(Place::Candidate(at)) = category
                    && let Entry::Cell(Cell::Text(text)) = candidate[at].into()
                {
                    schema.core().category(text)
                } else {
                    read(row, candidate, field, &mut own.extras)?
                };
            }
        }
        Ok(())
    }

    fn place_columns(
        &mut self,
        schema: &Schema,
        context_len: usize,
        varying_columns: &[usize],
        cells: usize,
    ) -> Result<()> {
        let columns = schema.columns().len();
        let mut in_context = 0;
        self.places.clear();
        for column in 0..columns {
            if let Some(at) = varying_columns.iter().position(|&other| other == column) {
                self.places.push(Place::Candidate(at));
            } else {
                self.places.push(Place::Context(in_context));
                in_context += 1;
            }
        }
        if varying_columns.is_empty()
            || in_context != context_len
            || in_context + varying_columns.len() != columns
            || !cells.is_multiple_of(varying_columns.len())
        {
            return Err(Error::data(
                "each column must be either in the context or in every candidate, and at least one in those",
            ));
        }
        self.varying.clear();
        self.varying.extend(varying_fields(schema, |column| varying_columns.contains(&column)));
        self.clear_rows(schema.fields());
        Ok(())
    }

    /// Takes apart whole rows without lists, which differ only in the `varying` fields.
    pub fn split(&mut self, rows: &Rows, varying: &[usize]) {
        varying.clone_into(&mut self.varying);
        self.clear_rows(rows.fields);
        self.shared.values.extend(rows.values_of(0));
        for &field in varying {
            self.shared.values[field] = ABSENT;
        }
        for values in rows.values.chunks_exact(rows.fields) {
            self.own.values.extend(varying.iter().map(|&field| values[field]));
        }
    }

    fn clear_rows(&mut self, fields: usize) {
        self.shared.clear();
        self.shared.fields = fields;
        self.own.clear();
        self.own.fields = self.varying.len();
    }

    /// Makes each candidate a whole row of `rows`.
    fn join(&self, rows: &mut Rows) {
        rows.clear();
        rows.fields = self.shared.fields;
        self.interleave(&self.shared.values, &self.own.values, &mut rows.values);
        rows.extras.extend(&self.own.extras);
        for row in 0..self.len() as u32 {
            rows.extras.extend(self.shared.extras.iter().map(|&extra| Extra { row, ..extra }));
        }
        rows.extras.sort_unstable_by_key(|extra| (extra.row, extra.field, extra.value));
    }

    /// Fills `whole` with a copy of `shared` for each candidate, and puts its `own` part in.
    fn interleave(&self, shared: &[u32], own: &[u32], whole: &mut Vec<u32>) {
        whole.clear();
        for own in own.chunks_exact(self.varying.len()) {
            let start = whole.len();
            whole.extend_from_slice(shared);
            for (&field, &number) in self.varying.iter().zip(own) {
                whole[start + field] = number;
            }
        }
    }

    /// Gives whole rows the addresses that ranking has found.
    pub fn copy_addresses(&self, rows: &mut Rows) {
        self.interleave(&self.shared.addresses, &self.own.addresses, &mut rows.addresses);
    }
}

impl Scorer<'_> {
    /// Gives each candidate its logit, and returns whether the shared part was computed only once. If
    /// not, `whole` has the rows that were scored.
    pub fn rank(
        &self,
        candidates: &mut Candidates,
        whole: &mut Rows,
        lines: &mut Vec<Line>,
        logits: &mut [f32],
    ) -> Result<bool> {
        let Candidates { varying, shared, own, .. } = candidates;
        let has_lists = !shared.extras.is_empty() || !own.extras.is_empty();
        let is_verified = self.unverified.is_none_or(|file| file.is_verified());
        if is_verified
            && !has_lists
            && !own.is_empty()
            && let Some(ranker) = Ranker::new(&self.core, varying)
        {
            ranker.predict(&mut shared.batch(), &mut own.batch(), self.scratch(lines), logits)?;
            return Ok(true);
        }
        candidates.join(whole);
        self.score(whole, lines, logits)?;
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::{NetworkOptions, Unit};
    use crate::sparse::Network;

    /// Whether two candidates for the last of three columns share the work on their `context`.
    fn shares_work(unit: Unit, context: [Entry; 2]) -> bool {
        let schema = Schema::of_columns(&["user", "site", "ad"], &Default::default()).unwrap();
        let options = NetworkOptions { unit: Some(unit), ..NetworkOptions::default() };
        let network =
            Network::untrained(&schema, &options, &Default::default(), None, || Ok(Vec::new()))
                .unwrap();
        let mut candidates = Candidates::default();
        candidates.read(&schema, &context, &[2], &["a", "b"]).unwrap();
        let scorer = network.scorer();
        scorer.rank(&mut candidates, &mut Rows::default(), &mut Vec::new(), &mut [0.0; 2]).unwrap()
    }

    #[test]
    fn a_context_is_summed_once_unless_the_units_or_a_list_forbid_it() {
        let plain = [Entry::from("u"), Entry::from("s")];
        assert!(shares_work(Unit::Product, plain));
        assert!(!shares_work(Unit::Relu, plain));
        let sites = [(Cell::from("s"), 1.0), (Cell::from("t"), 1.0)];
        assert!(!shares_work(Unit::Product, [Entry::from("u"), Entry::List(&sites)]));
    }
}
