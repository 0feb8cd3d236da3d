//! IDX, the format of MNIST: two zero bytes, a type, a count of dimensions, their sizes, and the
//! elements, all big-endian. The first dimension counts rows; the others are flattened.
//!
//! A file is read some rows at a time, so the count that a header declares reserves no memory.

use std::io::Read;
use std::sync::Arc;

use super::matrix::{MatrixTable, SideColumn, header, table_rows};
use super::{Bytes, Data, Dialect, Format, Input, MAX_COLUMNS, Piece, Pieces, piece};
use crate::flag::LABEL_FILE;
use crate::table::{Header, Matrix};
use crate::{Error, Result};

/// The most dimensions that a file can declare.
pub const MAX_DIMENSIONS: usize = 8;

/// The content of an IDX file, and perhaps of its label file, as data. Either may be compressed.
pub fn from_bytes(images: &[u8], labels: Option<&[u8]>) -> Data {
    let input = |bytes: &[u8]| Input::Bytes(bytes.into());
    let images = input(images);
    let labels = labels.map(input);
    Data::new([Input::Tables(Arc::new(move || {
        let open = |input| Bytes::open(input, &Default::default());
        pieces(open(&images)?, labels.as_ref().map(open).transpose()?)
    }))])
}

pub(super) fn pieces(images: Bytes, labels: Option<Bytes>) -> Result<Pieces> {
    let mut images = Array::open(images)?;
    let mut labels = labels.map(Array::open).transpose()?;
    check_pair(&images, labels.as_ref())?;
    let dialect = Dialect { format: Format::Idx, ..Dialect::default() };
    let header = header(&images.bytes.name, images.width, usize::from(labels.is_some()), dialect);
    let mut ended = false;
    Ok(Box::new(std::iter::from_fn(move || {
        if ended {
            return None;
        }
        let next = next_piece(&mut images, labels.as_mut(), header.clone());
        ended = next.is_err() || images.taken == images.rows;
        Some(next)
    })))
}

fn next_piece(
    images: &mut Array,
    labels: Option<&mut Array>,
    header: Arc<Header>,
) -> Result<Piece> {
    let Array { element, width, taken: first_row, .. } = *images;
    let rows = (images.rows - first_row).min(table_rows(width) as u64);
    let bytes = images.take(rows)?;
    let mut sides = Vec::new();
    if let Some(labels) = labels {
        let bytes = labels.take(rows)?;
        sides.push(SideColumn::Numbers(labels.element.numbers(&bytes).collect()));
    }
    Ok(piece(move || {
        let matrix = match element {
            Element::U8 => Matrix::pixels(bytes, width)?,
            _ => Matrix::floats(element.numbers(&bytes).map(|x| x as f32).collect(), width)?,
        };
        Ok(MatrixTable { header, matrix, sides: sides.into(), first_row })
    }))
}

fn check_pair(images: &Array, labels: Option<&Array>) -> Result<()> {
    let name = &images.bytes.name;
    let fault = match labels.map(|labels| (labels, &labels.bytes.name)) {
        Some((labels, other)) if images.dimensions == 1 && labels.dimensions > 1 => {
            format!("{name} holds labels and {other} holds images: the two files are swapped")
        }
        _ if images.dimensions == 1 => {
            format!(
                "{name} holds labels, not images; give the images as the data, and this with {LABEL_FILE}"
            )
        }
        Some((labels, other)) if labels.width != 1 => {
            format!(
                "{other} holds images of {} numbers, not labels; give the label file",
                labels.width
            )
        }
        Some((labels, other)) if labels.rows != images.rows => format!(
            "{name} has {} images, but {other} has {} labels; the counts must be equal, so is one file from another set?",
            images.rows, labels.rows
        ),
        _ => return Ok(()),
    };
    Err(Error::data(fault))
}

#[derive(Clone, Copy)]
enum Element {
    U8,
    I8,
    I16,
    I32,
    F32,
    F64,
}

impl Element {
    fn of(code: u8) -> Option<Self> {
        match code {
            0x08 => Some(Self::U8),
            0x09 => Some(Self::I8),
            0x0B => Some(Self::I16),
            0x0C => Some(Self::I32),
            0x0D => Some(Self::F32),
            0x0E => Some(Self::F64),
            _ => None,
        }
    }

    fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    fn numbers(self, bytes: &[u8]) -> impl Iterator<Item = f64> {
        bytes.chunks_exact(self.size()).map(move |bytes| {
            let bits = bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            match self {
                Self::U8 => (bits as u8).into(),
                Self::I8 => (bits as i8).into(),
                Self::I16 => (bits as i16).into(),
                Self::I32 => (bits as i32).into(),
                Self::F32 => f32::from_bits(bits as u32).into(),
                Self::F64 => f64::from_bits(bits),
            }
        })
    }
}

/// One file, read up to the end of some row.
struct Array {
    bytes: Bytes,
    element: Element,
    dimensions: usize,
    /// The rows that the header declares.
    rows: u64,
    /// The elements in each row.
    width: usize,
    /// The rows that have been read.
    taken: u64,
}

impl Array {
    fn open(mut bytes: Bytes) -> Result<Self> {
        let name = bytes.name.clone();
        let fault = |cause: &str| Error::data(format!("{name}: {cause}"));
        let short = || fault("the file is cut short inside its IDX header; download it again");
        let magic: [u8; 4] = read(&mut bytes, 4)?.try_into().map_err(|_| short())?;
        let element = match magic {
            [0, 0, code, 1..=u8::MAX] => Element::of(code),
            _ => None,
        };
        let Some(element) = element else {
            return Err(fault(&format!(
                "wrong magic number 0x{:08X}: this is no IDX file, whose images begin with 0x00000803 and labels with 0x00000801",
                u32::from_be_bytes(magic)
            )));
        };
        let dimensions = usize::from(magic[3]);
        if dimensions > MAX_DIMENSIONS {
            return Err(fault(&format!(
                "the header declares {dimensions} dimensions; the limit is {MAX_DIMENSIONS}"
            )));
        }
        let sizes = read(&mut bytes, 4 * dimensions)?;
        let sizes: Vec<_> =
            sizes.as_chunks().0.iter().map(|&size| u32::from_be_bytes(size)).collect();
        if sizes.len() < dimensions {
            return Err(short());
        }
        let shape = &sizes[1..];
        let width = shape.iter().fold(1usize, |width, &size| width.saturating_mul(size as usize));
        if !(1..=MAX_COLUMNS).contains(&width) {
            let shape = shape.iter().map(u32::to_string).collect::<Vec<_>>().join(" × ");
            return Err(fault(&format!(
                "the header declares images of {shape} numbers; an image has from 1 to {MAX_COLUMNS}"
            )));
        }
        Ok(Self { bytes, element, dimensions, rows: sizes[0].into(), width, taken: 0 })
    }

    /// The bytes of the next `rows`. After the last row, the file must end.
    fn take(&mut self, rows: u64) -> Result<Vec<u8>> {
        let row_len = self.width * self.element.size();
        let bytes = read(&mut self.bytes, rows as usize * row_len)?;
        let expected = self.taken + rows;
        self.taken += (bytes.len() / row_len) as u64;
        let fault = if self.taken < expected {
            format!(
                "the file is cut short: it ends after {} of the {} rows that its header declares; download it again",
                self.taken, self.rows
            )
        } else if self.taken == self.rows && !read(&mut self.bytes, 1)?.is_empty() {
            format!("the file goes on past the {} rows that its header declares", self.rows)
        } else {
            return Ok(bytes);
        };
        Err(Error::data(format!("{}: {fault}", self.bytes.name)))
    }
}

/// The next `len` bytes, or all that are left.
fn read(bytes: &mut Bytes, len: usize) -> Result<Vec<u8>> {
    let mut some = Vec::with_capacity(len);
    bytes.by_ref().take(len as u64).read_to_end(&mut some).map_err(Error::io(&bytes.name))?;
    Ok(some)
}
