//! The context: cells that all rows of some data share, and that the data therefore leaves out.

mod given;

pub(crate) use given::Given;
use given::refusal;
use pairnet_core::cell::{ABSENT, Cell};
use pairnet_core::sparse::Ranker;

use crate::read::Expected;
use crate::table::{Column, Entry, Item, Memo, Table, name_key};
use crate::text::quoted;
use crate::{Error, Predictor, Result, Rows, Schema, Scratch};

/// What all rows have in one column.
struct Shared<'a> {
    column: &'a str,
    items: Vec<Item<'a>>,
    /// The only item if it has no weight, and its values.
    only: Option<([Cell<'a>; 1], Memo)>,
}

/// The default has no cells, and scores whole rows.
#[derive(Default)]
pub(crate) struct Context<'a> {
    shared: Vec<Shared<'a>>,
    /// The fields that read any other column.
    varying: Vec<usize>,
}

impl<'a> Context<'a> {
    pub fn new(schema: &'a Schema, given: &'a [Given]) -> Result<Self> {
        let (names, mut context) = (schema.columns(), Self::default());
        for Given { column: position, items } in given {
            let column = &names[*position];
            if context.find(column).is_some() {
                return Err(refusal(column, "it is given twice"));
            }
            let items: Vec<_> =
                items.iter().map(|(text, weight)| (Cell::from(&**text), *weight)).collect();
            for &reading in schema.core().readings().iter().filter(|it| it.column() == *position) {
                let read = schema.for_each_value(reading, Entry::List(&items), |_, _, _| Ok(()));
                read.map_err(|cause| refusal(column, &cause))?;
            }
            let only =
                if let [(cell, 1.0)] = items[..] { Some(([cell], Memo::default())) } else { None };
            context.shared.push(Shared { column, items, only });
        }
        let varies = |&field: &usize| {
            schema.readings_of(field).any(|it| context.find(&names[it.column()]).is_none())
        };
        let varying: Vec<_> = (0..schema.fields()).filter(varies).collect();
        if varying.is_empty() {
            return Err(Error::usage("the context leaves no column to the rows"));
        }
        Ok(Self { varying, ..context })
    }

    fn find(&self, column: &str) -> Option<&Shared<'a>> {
        self.shared.iter().find(|shared| shared.column == column)
    }

    /// Fails if any of the columns that are to be copied from the data is shared.
    pub fn check_copied(&self, columns: &[String]) -> Result<()> {
        let is_shared = |name: &&String| {
            self.shared.iter().any(|shared| name_key(shared.column) == name_key(name))
        };
        let cause = "the rows do not have it, so leave it out of --with-columns";
        columns.iter().find(is_shared).map_or(Ok(()), |name| Err(refusal(name, cause)))
    }

    /// What a reader should expect of the data.
    pub fn expected(&self, schema: &Schema) -> Expected {
        let mut expected = schema.expected();
        for names in [&mut expected.names, &mut expected.trained_columns] {
            names.retain(|name| self.find(name).is_none());
        }
        // Without a header, a shared column that was left in would pass for the label.
        if !self.shared.is_empty() {
            let label = expected.optional.as_ref().map(|column| &column.name);
            expected.trained_columns.retain(|name| Some(name) != label);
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
        let Some(Shared { items, only, .. }) = self.find(name) else { return table.named(name) };
        if table.header().find(name)?.is_some() {
            let (source, name) = (&table.header().source, quoted(name));
            return Err(Error::data(format!(
                "{source}: {name} is a column here and in the context; leave it out of one"
            )));
        }
        let column = match only {
            Some((cells, memo)) => Column::Coded { codes: zeros, cells, memo },
            None => Column::Lists {
                bounds: (0..=zeros.len()).map(|row| (row * items.len()) as u32).collect(),
                items: items.repeat(zeros.len()),
            },
        };
        Ok((None, column))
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
