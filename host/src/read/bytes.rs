//! An input's bytes: decompressed, decoded, and cut at the ends of lines.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::atomic::Ordering;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Input;
use super::stream::Meter;
use super::unpack;
use crate::table::Format;
use crate::text::{bytes, printable};
use crate::{Error, Result};

/// The longest line, or row of several lines, in bytes.
pub const MAX_LINE: usize = 16_000_000;

/// The bytes to read at a time: with the tables made from them, they stay in a core's own cache.
pub(super) const CHUNK: usize = 128 << 10;

/// The most bytes that a reader looks at to settle how an input is written.
const LOOK_AHEAD: usize = 4_000_000;

/// Parquet's magic, and the first byte of whatever follows it, which no text has there.
const PARQUET: &[u8] = b"PAR1\x15";

/// An input's content, decompressed.
pub struct Bytes {
    /// The input, as messages name it.
    pub name: String,
    /// Whether the input, as it is stored, starts like a Parquet file.
    pub(super) is_parquet: bool,
    /// The format that the name of the file within an archive stands for.
    pub(super) inner_format: Option<Format>,
    /// Whether all of it is there already, so that looking ahead keeps no one waiting.
    is_stored: bool,
    reader: Box<dyn Read + Send>,
}

impl Bytes {
    /// Opens an input. `meter` counts the raw bytes.
    pub fn open(input: &Input, meter: &Meter) -> Result<Self> {
        let name = input.name();
        let source: Box<dyn Read + Send> = match input {
            Input::Path(path) => Box::new(File::open(path).map_err(Error::io(path))?),
            Input::Stdin => Box::new(io::stdin()),
            Input::Bytes(bytes) => Box::new(Cursor::new(bytes.clone())),
            Input::Tables(_) | Input::Once(_) => {
                return Err(Error::usage("a table in memory is not a file"));
            }
        };
        let is_stored = input.size().is_some();
        let path = match input {
            Input::Path(path) if is_stored => Some(&**path),
            _ => None,
        };
        let bytes = Self::unpack(&name, source, path, meter).map_err(Error::io(&name))?;
        Ok(Self { is_stored, ..bytes })
    }

    /// What `source` gives, unpacked if its first bytes say that it is packed.
    pub fn new(name: &str, source: impl Read + Send + 'static) -> Result<Self> {
        Self::unpack(name, source, None, &Meter::default()).map_err(Error::io(name))
    }

    /// `path` is that of the source, if it is a regular file.
    fn unpack(
        name: &str,
        mut source: impl Read + Send + 'static,
        path: Option<&Path>,
        meter: &Meter,
    ) -> io::Result<Self> {
        let magic = read_magic(&mut source)?;
        let whole = Cursor::new(magic.clone()).chain(source);
        let meter = meter.clone();
        let (reader, inner_format) = if !unpack::is_zip(&magic) {
            (unpack::decompressed(&magic, Metered { source: whole, meter })?, None)
        } else if let Some(path) = path {
            unpack::unzipped(File::open(path)?, meter)?
        } else {
            unpack::unzipped(unpack::stored(whole)?, meter)?
        };
        let is_parquet = magic == PARQUET;
        Ok(Self { name: printable(name), is_parquet, inner_format, is_stored: false, reader })
    }

    /// The content as text: without a byte-order mark, and in UTF-8 if the mark says UTF-16.
    pub(super) fn into_text(self) -> Text {
        let reader =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(self.reader);
        let bytes = Self { reader: Box::new(reader), ..self };
        let buffer = vec![0; 2 * CHUNK];
        Text {
            bytes,
            buffer,
            filled: 0,
            line: 1,
            blank: 0,
            after_return: false,
            begun: false,
            ended: false,
        }
    }
}

/// The first bytes, though none past a line's end, since a slow pipe may have no more yet.
fn read_magic(source: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut magic = Vec::new();
    while magic.len() < PARQUET.len() && magic.last() != Some(&b'\n') {
        if source.by_ref().take(1).read_to_end(&mut magic)? == 0 {
            break;
        }
    }
    Ok(magic)
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the compressed data is cut short"),
            _ => error,
        })
    }
}

/// A source whose bytes are counted as they are read.
pub(super) struct Metered<R> {
    pub source: R,
    pub meter: Meter,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.source.read(buffer)?;
        self.meter.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

/// Whole lines of text.
pub(super) struct Chunk {
    /// Ends in a line break, even where the input did not.
    pub bytes: Vec<u8>,
    pub first_line: u64,
}

impl Chunk {
    /// The number of the line on which the byte at `offset` stands.
    pub fn line_at(&self, offset: usize) -> u64 {
        self.first_line + count_lines(&self.bytes[..offset])
    }
}

/// Text that is read as it arrives, never waiting for more than the next whole line.
pub(super) struct Text {
    bytes: Bytes,
    buffer: Vec<u8>,
    filled: usize,
    /// The number of the line with which the buffer starts.
    line: u64,
    /// How many bytes of blank lines have been taken since the last other line.
    blank: usize,
    /// Whether the last byte taken was a carriage return, whose line feed may be yet to come.
    after_return: bool,
    /// Whether the first line has ended. Only in that line does a zero byte mark a binary file.
    begun: bool,
    ended: bool,
}

impl Text {
    pub fn name(&self) -> &str {
        &self.bytes.name
    }

    /// What has been read and not yet taken.
    pub fn waiting(&self) -> &[u8] {
        &self.buffer[..self.filled]
    }

    /// Reads until one more line has ended. Returns false if nothing was left.
    pub fn read_more(&mut self) -> Result<bool> {
        if self.ended {
            return Ok(false);
        }
        loop {
            let old = self.filled;
            self.read_once()?;
            let new = &self.waiting()[old..];
            let end = memchr::memchr2(b'\n', b'\r', new);
            if !self.begun && new[..end.unwrap_or(new.len())].contains(&0) {
                return Err(Error::data(format!(
                    "{}: this is not a text file; save a spreadsheet as CSV in UTF-8, and unpack any archive but zip",
                    self.name()
                )));
            } else if end.is_some() || self.ended {
                self.begun = true;
                return Ok(true);
            }
        }
    }

    /// Whether looking ahead keeps no one waiting.
    pub fn is_stored(&self) -> bool {
        self.bytes.is_stored
    }

    /// The next `lines` lines that are not blank, or as many as are near, without taking them. They
    /// are the same however the bytes arrive.
    pub fn look_ahead(&mut self, lines: usize) -> Result<&[u8]> {
        let mut end = 0;
        let mut seen = 0;
        while seen < lines && end < LOOK_AHEAD {
            match memchr::memchr2(b'\n', b'\r', &self.waiting()[end..]) {
                Some(len) => {
                    seen += usize::from(len > 0);
                    end += len + 1;
                }
                None if self.read_more()? => {}
                None => break,
            }
        }
        Ok(&self.waiting()[..end])
    }

    fn read_once(&mut self) -> Result<()> {
        if self.blank > MAX_LINE {
            return Err(Error::data(format!(
                "{}, line {}: more than {} of blank lines come before it",
                self.name(),
                self.line,
                bytes(MAX_LINE as u64)
            )));
        }
        if self.filled > MAX_LINE {
            return Err(Error::data(format!(
                "{}, line {}: the row is longer than {}; is a quote left open, or is this no text file?",
                self.name(),
                self.line,
                bytes(MAX_LINE as u64)
            )));
        }
        // Reading as much again as is waiting keeps the search for a long row's end linear.
        let end = (self.filled + CHUNK.max(self.filled)).min(MAX_LINE + 1);
        self.buffer.resize(self.buffer.len().max(end), 0);
        let len = loop {
            match self.bytes.read(&mut self.buffer[self.filled..end]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                other => break other.map_err(Error::io(self.name()))?,
            }
        };
        self.filled += len;
        self.ended = len == 0;
        // The last line may lack its line break.
        if self.ended && self.filled > 0 {
            self.buffer[self.filled] = b'\n';
            self.filled += 1;
        }
        Ok(())
    }

    /// Takes the first `len` bytes of what is waiting.
    pub fn take(&mut self, len: usize) -> Chunk {
        let bytes = self.buffer[..len].to_vec();
        let first_line = self.line - u64::from(self.after_return && bytes.starts_with(b"\n"));
        self.after_return = bytes.last().map_or(self.after_return, |&last| last == b'\r');
        self.blank = if bytes.trim_ascii_start().is_empty() { self.blank + len } else { 0 };
        let chunk = Chunk { bytes, first_line };
        self.line = chunk.line_at(len);
        self.buffer.copy_within(len..self.filled, 0);
        self.filled -= len;
        chunk
    }

    /// The next chunk, up to where `last_end` says that the last whole row in some bytes ends.
    pub fn next_chunk(
        &mut self,
        last_end: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Option<Chunk>> {
        loop {
            // What was looked ahead at is cut up too, so that threads can share it.
            let front = self.waiting().get(..4 * CHUNK).and_then(&last_end);
            if let Some(end) = front.or_else(|| last_end(self.waiting())) {
                return Ok(Some(self.take(end)));
            } else if !self.read_more()? {
                return Ok((self.filled > 0).then(|| self.take(self.filled)));
            }
        }
    }
}

/// Where the last whole line ends.
pub(super) fn last_line_end(bytes: &[u8]) -> Option<usize> {
    memchr::memrchr2(b'\n', b'\r', bytes).map(|at| at + 1)
}

fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}
