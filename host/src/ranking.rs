//! Scoring many candidates that share a context, such as 500 items for one user.

use pairnet_core::cell::{ABSENT, Cell};
use pairnet_core::objective::sigmoid;
use pairnet_core::sparse::{Extra, Ranker};

use crate::table::Entry;
use crate::text::quoted;
use crate::{Error, Predictor, Result, Rows, Schema, Scratch};

impl Predictor<'_> {
    /// The probability of each candidate. What they share is hashed, looked up and summed once.
    ///
    /// `varying` are positions in [`Schema::columns`], and `candidates` has an
    /// entry for each of them, candidate after candidate. `context` has an entry for each of the
    /// other columns, in order.
    pub fn predict_candidates<'s, 'e, E: Into<Entry<'e>> + Copy>(
        &self,
        context: &[impl Into<Entry<'e>> + Copy],
        varying: &[usize],
        candidates: &[E],
        scratch: &'s mut Scratch,
    ) -> Result<&'s [f32]> {
        let (schema, Scratch { lines, logits, rows, own, places, varying_fields }) =
            (self.schema, scratch);
        let (columns, fields) = (schema.columns().len(), schema.fields());
        let mut shared = 0..;
        places.clear();
        places.extend((0..columns).map(|column| {
            varying
                .iter()
                .position(|&other| other == column)
                .ok_or_else(|| shared.next().unwrap_or(0))
        }));
        if varying.is_empty()
            || shared.start != context.len()
            || shared.start + varying.len() != columns
            || !candidates.len().is_multiple_of(varying.len())
        {
            return Err(Error::data(
                "each column must be either in the context or in every candidate, and at least one in those",
            ));
        }
        varying_fields.clear();
        varying_fields.extend((0..fields).filter(|&field| {
            schema.readings_of(field).any(|reading| places[reading.column()].is_ok())
        }));
        let candidates = candidates.chunks_exact(varying.len());
        logits.resize(candidates.len(), 0.0);
        let read = |(row, candidate): (usize, &[E]), field: usize, extras: &mut Vec<Extra>| {
            let entry_of = |column: usize| {
                places[column].map_or_else(|at| context[at].into(), |at| candidate[at].into())
            };
            schema
                .read_field(row, field, entry_of, extras)
                .map_err(|fault| in_row(schema, row, fault))
        };
        let push_whole = |candidate, rows: &mut Rows| {
            (0..fields).try_for_each(|field| {
                read(candidate, field, &mut rows.extras).map(|value| rows.values.push(value))
            })
        };
        rows.clear();
        own.clear();
        (rows.fields, own.fields) = (fields, varying_fields.len());
        let ranker = Ranker::new(&self.core, varying_fields).filter(|_| self.is_verified());
        if let Some(first) = candidates.clone().next().filter(|_| ranker.is_some()) {
            push_whole((0, first), rows)?;
            own.values.resize(candidates.len() * own.fields, ABSENT);
            for (place, &field) in varying_fields.iter().enumerate() {
                rows.values[field] = ABSENT;
                let column = schema.category_column(field).and_then(|column| places[column].ok());
                for (values, (row, candidate)) in
                    own.values.chunks_exact_mut(own.fields).zip(candidates.clone().enumerate())
                {
                    values[place] = match column.map(|at| candidate[at].into()) {
                        Some(Entry::Cell(Cell::Text(text))) => schema.core().category(text),
                        _ => read((row, candidate), field, &mut own.extras)?,
                    };
                }
            }
        }
        match ranker.filter(|_| !own.is_empty() && rows.extras.is_empty() && own.extras.is_empty())
        {
            Some(ranker) => {
                ranker.predict(&mut rows.batch(), &mut own.batch(), self.fit(lines), logits)?
            }
            None => {
                rows.clear();
                candidates.enumerate().try_for_each(|candidate| push_whole(candidate, rows))?;
                self.score(rows, lines, logits)?;
            }
        }
        logits.iter_mut().for_each(|logit| *logit = sigmoid(*logit));
        Ok(logits)
    }
}

#[cold]
fn in_row(schema: &Schema, row: usize, (column, cause): (usize, String)) -> Error {
    Error::row(format!("row {}, column {}", row + 1, quoted(&schema.columns()[column])), cause)
}
