//! Compressed files and zip archives, which are told by their first bytes.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use rawzip::{CompressionMethod, RECOMMENDED_BUFFER_SIZE, ZipArchive};

use super::bytes::{CHUNK, Metered};
use super::stream::Meter;
use crate::table::Format;
use crate::text::{bytes, listed};

pub(super) type Source = Box<dyn Read + Send>;

/// Content of more than this many bytes is refused if it is also `MAX_RATIO` times its packed size.
const LARGE: u64 = 256_000_000;
const MAX_RATIO: u64 = 500;

/// The most bytes of a zip archive that is no file, and so has to be copied to one.
const MAX_PIPED: u64 = 64_000_000;

/// The memory that an xz stream may ask for, in KiB: four times what `xz -9` needs.
const XZ_MEMORY: u32 = 260 << 10;

/// The content of `source`, which starts with `magic`.
pub(super) fn decompressed(magic: &[u8], source: impl Read + Send + 'static) -> io::Result<Source> {
    let decode: fn(BufReader<Source>) -> io::Result<Source> = match magic {
        [0x1f, 0x8b, ..] => |packed| Ok(Box::new(flate2::bufread::MultiGzDecoder::new(packed))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            |packed| Ok(Box::new(zstd::Decoder::with_buffer(packed)?))
        }
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17] => {
            |packed| Ok(Box::new(bzip2::bufread::MultiBzDecoder::new(packed)))
        }
        b"\xfd7zXZ" => {
            |packed| Ok(Box::new(lzma_rust2::XzReader::new_mem_limit(packed, true, XZ_MEMORY)))
        }
        _ => return Ok(Box::new(source)),
    };
    limited(source, decode)
}

pub(super) fn is_zip(magic: &[u8]) -> bool {
    magic.starts_with(b"PK\x03\x04") || magic.starts_with(b"PK\x05\x06")
}

/// A temporary file with the bytes of a zip archive, which is read from its end.
pub(super) fn stored(archive: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    if io::copy(&mut archive.take(MAX_PIPED + 1), &mut file)? > MAX_PIPED {
        return Err(io::Error::other(format!(
            "a zip archive in a pipe can have at most {}; name its file, or unpack it first",
            bytes(MAX_PIPED)
        )));
    }
    Ok(file)
}

/// The content of the one file in a zip archive, and the format that its name stands for. `meter`
/// counts the packed bytes.
pub(super) fn unzipped(mut file: File, meter: Meter) -> io::Result<(Source, Option<Format>)> {
    let damaged =
        |error| io::Error::other(format!("the zip archive is damaged or cut short ({error})"));
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let archive = ZipArchive::from_file(file.try_clone()?, &mut buffer).map_err(damaged)?;
    let mut entries = archive.entries(&mut buffer);
    let mut members = Vec::new();
    while let Some(entry) = entries.next_entry().map_err(damaged)? {
        let name = String::from_utf8_lossy(entry.file_path().as_ref()).into_owned();
        if name == "[Content_Types].xml" || name == "mimetype" || name.starts_with("xl/") {
            return Err(io::Error::other(
                "this is not a text file; save a spreadsheet as CSV in UTF-8",
            ));
        }
        // macOS adds files of its own to an archive.
        let is_hidden = name.rsplit('/').next().is_some_and(|last| last.starts_with('.'));
        if entry.is_dir() || is_hidden {
            continue;
        } else if entry.flags().is_encrypted() {
            return Err(io::Error::other("the zip archive has a password; unpack it first"));
        }
        members.push((name, entry.compression_method(), entry.wayfinder()));
        if members.len() > 1 {
            let names = listed(members.iter().map(|member| &member.0));
            return Err(io::Error::other(format!(
                "the zip archive holds more than one file, starting with {names}; unpack it, and name those to read"
            )));
        }
    }
    let (name, method, wayfinder) =
        members.pop().ok_or_else(|| io::Error::other("the zip archive holds no file"))?;
    let entry = archive.get_entry(wayfinder).map_err(damaged)?;
    let (start, end) = entry.compressed_data_range();
    file.seek(SeekFrom::Start(start))?;
    let packed = Metered { source: file.take(end.saturating_sub(start)), meter };
    let content = limited(packed, |packed| match method {
        CompressionMethod::STORE => Ok(Box::new(packed)),
        CompressionMethod::DEFLATE => Ok(Box::new(flate2::bufread::DeflateDecoder::new(packed))),
        // Windows packs large files so.
        CompressionMethod::DEFLATE64 => {
            Ok(Box::new(deflate64::Deflate64Decoder::with_buffer(packed)))
        }
        other => {
            Err(io::Error::other(format!("the zip archive is packed by {other}; unpack it first")))
        }
    })?;
    Ok((Box::new(entry.verifying_reader(content)), Format::of(Path::new(&name))))
}

/// What `decode` makes of `source`, unless that grows as no real data does.
fn limited(
    source: impl Read + Send + 'static,
    decode: impl FnOnce(BufReader<Source>) -> io::Result<Source>,
) -> io::Result<Source> {
    let packed = Meter::default();
    let source: Source = Box::new(Metered { source, meter: packed.clone() });
    let content = decode(BufReader::with_capacity(CHUNK / 4, source))?;
    Ok(Box::new(Limited { content, packed, unpacked: 0 }))
}

struct Limited {
    content: Source,
    packed: Meter,
    unpacked: u64,
}

impl Read for Limited {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.content.read(buffer)?;
        self.unpacked += len as u64;
        if self.unpacked > LARGE.max(MAX_RATIO * self.packed.load(Relaxed)) {
            return Err(io::Error::other(format!(
                "it unpacks to more than {} and {MAX_RATIO} times its size; if it is real data, unpack it first",
                bytes(LARGE)
            )));
        }
        Ok(len)
    }
}
