//! The context: cells that all rows of some data share, and that the data therefore leaves out.

use pairnet_core::cell::{ABSENT, Cell};
use pairnet_core::sparse::Ranker;

use crate::read::{Dialect, Expected};
use crate::table::{Column, Header, Memo, Table};
use crate::text::quoted;
use crate::{Error, Predictor, Result, Rows, Schema, Scratch};

/// A column's one cell, and its values.
struct Shared<'a> {
    column: &'a str,
    cell: [Cell<'a>; 1],
    memo: Memo,
}

/// The default has no cells, and scores whole rows.
#[derive(Default)]
pub(crate) struct Context<'a> {
    shared: Vec<Shared<'a>>,
    /// The fields that read any other column.
    varying: Vec<usize>,
}

impl<'a> Context<'a> {
    /// `cells` are the names of some of the schema's columns, each with its text.
    pub fn new(schema: &'a Schema, cells: &'a [(String, String)]) -> Result<Self> {
        let names = schema.columns();
        let (header, mut context) =
            (Header::new("the model", names.to_vec(), Dialect::default()), Self::default());
        for (name, text) in cells {
            let column = &names[header.position(name)?];
            if context.find(column).is_some() {
                return Err(Error::Usage(format!("the context has {} twice", quoted(column))));
            }
            context.shared.push(Shared {
                column,
                cell: [Cell::from(&**text)],
                memo: Memo::default(),
            });
        }
        let varies = |&field: &usize| {
            schema.readings_of(field).any(|it| context.find(&names[it.column()]).is_none())
        };
        let varying: Vec<_> = (0..schema.fields()).filter(varies).collect();
        if varying.is_empty() {
            return Err(Error::Usage("the context leaves no column to the rows".to_owned()));
        }
        Ok(Self { varying, ..context })
    }

    fn find(&self, column: &str) -> Option<&Shared<'a>> {
        self.shared.iter().find(|shared| shared.column == column)
    }

    /// What a reader should expect of the data.
    pub fn expected(&self, schema: &Schema) -> Expected {
        let mut expected = schema.expected();
        for names in [&mut expected.names, &mut expected.trained_columns] {
            names.retain(|name| self.find(name).is_none());
        }
        expected
    }

    /// Like [`Table::named`], but a shared column has its cell in every row. `zeros` has one for each.
    pub fn named<'t>(
        &'t self,
        table: &'t dyn Table,
        name: &str,
        zeros: &'t [u32],
    ) -> Result<(Option<usize>, Column<'t>)> {
        let Some(Shared { cell, memo, .. }) = self.find(name) else { return table.named(name) };
        if table.header().find(name)?.is_some() {
            let (source, name) = (&table.header().source, quoted(name));
            return Err(Error::Data(format!(
                "{source}: {name} is a column here and in the context; leave it out of one"
            )));
        }
        Ok((None, Column::Coded { codes: zeros, cells: cell, memo }))
    }

    /// Like [`Predictor::logits`], but looks up and sums the shared fields once, where that gains.
    pub fn logits<'s>(
        &self,
        predictor: &Predictor,
        rows: &mut Rows,
        scratch: &'s mut Scratch,
    ) -> Result<&'s [f32]> {
        let gains = !self.shared.is_empty() && !rows.is_empty() && rows.extras.is_empty();
        let Some(ranker) = gains.then(|| Ranker::new(&predictor.core, &self.varying)).flatten()
        else {
            return predictor.logits(rows, scratch);
        };
        predictor.verify_for(&rows.batch())?;
        let (mut shared, mut own) =
            (rows.select([0]), Rows { fields: self.varying.len(), ..Rows::default() });
        self.varying.iter().for_each(|&field| shared.values[field] = ABSENT);
        for values in rows.values.chunks_exact(rows.fields) {
            own.values.extend(self.varying.iter().map(|&field| values[field]));
        }
        let Scratch { lines, logits, .. } = scratch;
        logits.resize(rows.len(), 0.0);
        ranker.predict(&mut shared.batch(), &mut own.batch(), predictor.fit(lines), logits)?;

        // Unseen values are counted from the addresses of whole rows.
        rows.addresses = shared.addresses.repeat(rows.len());
        let whole = rows.addresses.chunks_exact_mut(rows.fields);
        for (whole, own) in whole.zip(own.addresses.chunks_exact(own.fields)) {
            self.varying.iter().zip(own).for_each(|(&field, &address)| whole[field] = address);
        }
        Ok(logits)
    }
}
