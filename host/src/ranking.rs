//! Scoring many candidates that share a context, such as 500 items for one user.

use pairnet_core::cell::ABSENT;
use pairnet_core::loss::sigmoid;

use crate::table::Entry;
use crate::text::quoted;
use crate::{Error, Predictor, Result, Scratch};

impl Predictor<'_> {
    /// The probability of each candidate. What they share is hashed, looked up and summed once.
    ///
    /// `varying` are positions in [`Schema::columns`](crate::Schema::columns), and `candidates` has an
    /// entry for each of them, candidate after candidate. `context` has an entry for each of the
    /// other columns, in order.
    pub fn predict_candidates<'s, 'e>(
        &self,
        context: &[impl Into<Entry<'e>> + Copy],
        varying: &[usize],
        candidates: &[impl Into<Entry<'e>> + Copy],
        scratch: &'s mut Scratch,
    ) -> Result<&'s [f32]> {
        let (schema, Scratch { lines, logits, rows, places, varying_fields }) =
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
            return Err(Error::Data("each column must be either in the context or in every candidate, and at least one in those".to_owned()));
        }
        varying_fields.clear();
        varying_fields.extend((0..fields).filter(|&field| {
            schema.readings_of(field).any(|reading| places[reading.column()].is_ok())
        }));
        rows.clear();
        rows.fields = fields;
        rows.values.resize(candidates.len() / varying.len() * fields, ABSENT);
        let mut shares_lists = false;
        for (row, candidate) in candidates.chunks_exact(varying.len()).enumerate() {
            let entry_of = |column: usize| {
                places[column].map_or_else(|at| context[at].into(), |at| candidate[at].into())
            };
            if row > 0 {
                rows.values.copy_within(..fields, row * fields);
            }
            let mut read = |field: usize| {
                let value = schema.read_field(row, field, entry_of, &mut rows.extras).map_err(
                    |(column, cause)| Error::Row {
                        place: format!(
                            "row {}, column {}",
                            row + 1,
                            quoted(&schema.columns()[column])
                        ),
                        cause,
                    },
                );
                value.map(|value| rows.values[row * fields + field] = value)
            };
            if row == 0 || shares_lists {
                (0..fields).try_for_each(read)?;
                shares_lists = rows
                    .extras
                    .iter()
                    .take_while(|extra| extra.row == 0)
                    .any(|extra| !varying_fields.contains(&(extra.field as usize)));
            } else {
                varying_fields.iter().try_for_each(|&field| read(field))?;
            }
        }
        logits.resize(rows.len(), 0.0);
        let mut batch = rows.batch();
        self.verify_for(&batch)?;
        self.core.predict_candidates(varying_fields, &mut batch, self.fit(lines), logits)?;
        logits.iter_mut().for_each(|logit| *logit = sigmoid(*logit));
        Ok(logits)
    }
}
