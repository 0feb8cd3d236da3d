//! Results as text, with a line for each row.

use std::io::Write;

use crate::table::{Table, resolve};
use crate::text::push_csv_cell;
use crate::{Error, Result};

/// One line of output for each row of a table.
pub struct Lines {
    header: Vec<u8>,
    body: Vec<u8>,
}

impl Lines {
    /// Lines that hold the table's `columns`, if any are asked for, and then what `push_result`
    /// appends for each row in turn. It returns false for a bad row, whose line stays empty. With
    /// columns there is a header, which ends in `result_names`.
    pub fn new(
        table: &dyn Table,
        columns: &[String],
        result_names: &[&str],
        mut push_result: impl FnMut(&mut Vec<u8>) -> bool,
    ) -> Result<Self> {
        let positions = resolve(table.header(), columns)?;
        let mut header = Vec::new();
        if !positions.is_empty() {
            let names = positions.iter().map(|&position| &*table.header().names[position]);
            for name in names.chain(result_names.iter().copied()) {
                push_csv_cell(&mut header, name.as_bytes());
                header.push(b',');
            }
            header.pop();
            header.push(b'\n');
        }

        let columns: Vec<_> =
            positions.iter().map(|&position| table.column(position)).collect::<Result<_>>()?;
        let mut body = Vec::with_capacity(12 * table.rows());
        let mut text = Vec::new();
        for row in 0..table.rows() {
            let start = body.len();
            for column in &columns {
                text.clear();
                column.push_text(row, &mut text);
                push_csv_cell(&mut body, &text);
                body.push(b',');
            }
            if !push_result(&mut body) {
                body.truncate(start);
            }
            body.push(b'\n');
        }
        Ok(Self { header, body })
    }

    /// Writes and flushes the lines, after any header if they are the first.
    pub fn write(&self, is_first: bool, out: &mut dyn Write) -> Result<()> {
        let header = if is_first { &self.header[..] } else { &[] };
        out.write_all(header)
            .and_then(|()| out.write_all(&self.body))
            .and_then(|()| out.flush())
            .map_err(Error::io("the output"))
    }
}
