//! The reading thread, and taking its pieces in rounds that are worked on in parallel.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use rayon::prelude::*;

use super::folder::Part;
use super::json::Keys;
use super::{Expected, Format, Input, Piece, ReadOptions};
use crate::heap::check_room;
use crate::table::Table;
use crate::{Error, Result};

/// About what a table takes for a cell: its text, and where that is.
const BYTES_PER_CELL: usize = 12;

/// Counts the bytes that have been read.
pub(super) type Meter = Arc<AtomicU64>;

/// The pieces of all inputs, in order. A fault in reading arrives as a piece that fails.
pub struct Stream {
    /// Pieces that were taken and put back. They come before those of the receiver.
    returned: VecDeque<Piece>,
    receiver: Receiver<Piece>,
    reader: Option<JoinHandle<()>>,
    meter: Meter,
    size: Option<u64>,
}

impl Stream {
    /// How many pieces make a round: enough to share out evenly, few enough to stay in cache.
    pub(crate) fn round_len() -> usize {
        (4 * rayon::current_num_threads()).max(16)
    }

    pub(super) fn start(
        inputs: Vec<Part>,
        options: ReadOptions,
        expected: Expected,
    ) -> Result<Self> {
        let (sender, receiver) = sync_channel::<Piece>(Self::round_len());
        let size = inputs.iter().map(|part| part.input.size()).sum();
        let meter = Meter::default();
        let counted = meter.clone();
        let read = move || {
            if let Err(error) = send_pieces(&inputs, &options, &expected, &counted, &sender) {
                _ = sender.send(Box::new(|| Err(error)));
            }
        };
        let reader =
            std::thread::Builder::new().spawn(read).map_err(Error::io("the reading thread"))?;
        Ok(Self { returned: VecDeque::new(), receiver, reader: Some(reader), meter, size })
    }

    /// The share of the input that has been read, if its size is known.
    pub fn share_read(&self) -> Option<f64> {
        self.size.map(|size| self.meter.load(Ordering::Relaxed) as f64 / size.max(1) as f64)
    }

    /// Up to `most` pieces, having waited at most `patience` for the first; `None` at the end.
    pub fn take(&mut self, most: usize, patience: Duration) -> Option<Vec<Piece>> {
        let returned = self.returned.pop_front();
        let first = match returned.map_or_else(|| self.receiver.recv_timeout(patience), Ok) {
            Ok(piece) => piece,
            Err(RecvTimeoutError::Timeout) => return Some(Vec::new()),
            Err(RecvTimeoutError::Disconnected) => {
                // A reader that panicked must not pass for the end of the input.
                if let Some(Err(panic)) = self.reader.take().map(JoinHandle::join) {
                    std::panic::resume_unwind(panic);
                }
                return None;
            }
        };
        let rest = std::iter::from_fn(|| {
            self.returned.pop_front().or_else(|| self.receiver.try_recv().ok())
        });
        Some([first].into_iter().chain(rest.take(most - 1)).collect())
    }

    /// The pieces that have been read so far and cannot be read again, as a file's can.
    pub fn take_read(&mut self) -> Vec<Piece> {
        if self.size.is_some() {
            return Vec::new();
        }
        self.take(self.returned.len() + Self::round_len() + 1, Duration::ZERO).unwrap_or_default()
    }

    /// The first tables, which hold at least `rows` rows unless the input ends or `keep_waiting`
    /// says no. There is at least one, unless it said no. [`Stream::put_back`] returns them.
    pub fn sample(
        &mut self,
        rows: usize,
        mut keep_waiting: impl FnMut() -> bool,
    ) -> Result<Vec<Box<dyn Table>>> {
        let mut tables = Vec::new();
        let mut held = 0;
        while held < rows || tables.is_empty() {
            let most = if tables.is_empty() { 1 } else { 2 * rayon::current_num_threads() };
            let Some(pieces) = self.take(most, Duration::from_millis(50)) else { break };
            let mut parsed = pieces.into_par_iter().map(|piece| piece()).collect::<VecDeque<_>>();
            while (held < rows || tables.is_empty())
                && let Some(table) = parsed.pop_front()
            {
                let table = tables.push_mut(table?);
                held += table.rows();
                let cells = table.rows() * table.header().names.len();
                check_room(cells * BYTES_PER_CELL, "the rows that tell numbers from categories")?;
            }
            for unused in parsed.into_iter().rev() {
                self.returned.push_front(Box::new(|| unused));
            }
            if !keep_waiting() {
                break;
            }
        }
        Ok(tables)
    }

    /// Makes tables that were taken from the front of the stream its next pieces again.
    pub fn put_back(&mut self, tables: Vec<Box<dyn Table>>) {
        for table in tables.into_iter().rev() {
            self.returned.push_front(Box::new(|| Ok(table)));
        }
    }

    /// Calls `map` on every table in parallel, and `consume` on the results in order and without
    /// delay. Tables are mapped one at a time until `in_parallel` says yes.
    pub fn for_each<T: Send>(
        mut self,
        in_parallel: impl Fn() -> bool + Send,
        map: impl Fn(&dyn Table) -> Result<T> + Sync,
        mut consume: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let map = &map;
        rayon::scope(move |_| {
            let mut mapped = Vec::new();
            loop {
                // Results that are ready must not wait for a slow pipe.
                let patience = if mapped.is_empty() { Duration::MAX } else { Duration::ZERO };
                let most = if in_parallel() { Self::round_len() } else { 1 };
                let pieces = self.take(most, patience);
                let ended = pieces.is_none();
                let pieces = pieces.unwrap_or_default().into_par_iter().with_max_len(1);
                // One round is consumed while the next is mapped.
                let (consumed, next) = rayon::join(
                    || mapped.into_iter().try_for_each(|result: Result<T>| consume(result?)),
                    || pieces.map(|piece| map(&*piece()?)).collect(),
                );
                if ended || consumed.is_err() {
                    return consumed;
                }
                mapped = next;
            }
        })
    }
}

/// The reading thread's work. It ends early if the stream is dropped.
fn send_pieces(
    inputs: &[Part],
    options: &ReadOptions,
    expected: &Expected,
    meter: &Meter,
    sender: &SyncSender<Piece>,
) -> Result<()> {
    let mut json_keys = first_json_keys(inputs, options, expected)?;
    for part in inputs {
        let read = |input: &Input, expected: &Expected| {
            input.pieces(options, expected, meter, &mut json_keys)
        };
        for piece in part.pieces(expected, read)? {
            if sender.send(piece?).is_err() {
                return Ok(());
            }
        }
        json_keys.are_final = expected.any_name;
    }
    Ok(())
}

/// The keys of the first few files of JSON lines, since one part may lack what the next has.
fn first_json_keys(inputs: &[Part], options: &ReadOptions, expected: &Expected) -> Result<Keys> {
    const ENOUGH_BYTES: u64 = 4 << 20;
    let mut keys = Keys::default();
    let mut bytes = 0;
    for part in inputs {
        let Input::Path(path) = &part.input else { break };
        let Some(size) = part.input.size() else { break };
        let is_json = options.format.or(Format::of(path)) == Some(Format::Jsonl);
        if !is_json || inputs.len() == 1 || bytes > ENOUGH_BYTES {
            break;
        }
        let read = |input: &Input, expected: &Expected| {
            input.pieces(options, expected, &Meter::default(), &mut keys)
        };
        drop(part.pieces(expected, read)?);
        bytes += size;
    }
    Ok(keys)
}
