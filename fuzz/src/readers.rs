//! The readers: however the bytes arrive, the rows are the same, and none is lost.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};
use std::path::Path;

use pairnet::core::cell::Missing;
use pairnet::read::{self, Bytes, Expected, Format, ReadOptions};
use pairnet::table::{Entry, Table};
use pairnet::train::{Config, Observer};
use pairnet::{Data, Kind, Model, Result, Training};

use crate::{assert_probabilities, on_one_thread};

/// A pipe that gives at most so many bytes at a time.
struct Drip(Cursor<Vec<u8>>, usize);

impl Read for Drip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.1);
        self.0.read(&mut buffer[..len])
    }
}

/// A row's place, and its fault or else its importance and each column's weighted values.
type Row = (String, Result<(f32, BTreeMap<String, Vec<(Option<u32>, f32)>>), String>);

fn row(table: &dyn Table, row: usize) -> Row {
    if let Some(fault) = table.faults().iter().find(|fault| fault.row == row) {
        return (table.position(row), Err(fault.cause.clone()));
    }
    let mut columns = BTreeMap::<_, Vec<_>>::new();
    for (position, name) in table.header().names.iter().enumerate() {
        let column = table.column(position).unwrap();
        let items = match column.get(row) {
            _ if !column.has(row) => continue,
            Entry::Cell(cell) => vec![(cell, 1.0)],
            Entry::List(items) => items.to_vec(),
        };
        let values =
            items.iter().map(|(cell, weight)| (cell.category(Missing::default()).ok(), *weight));
        columns.entry(name.clone()).or_default().extend(values);
    }
    (table.position(row), Ok((table.weights().get(row).copied().unwrap_or(1.0), columns)))
}

/// All rows, read `step` bytes at a time, with the pieces parsed last to first.
fn rows(
    content: &[u8],
    step: usize,
    options: &ReadOptions,
    expected: &Expected,
) -> Result<Vec<Row>> {
    let bytes = Bytes::new("input", Drip(Cursor::new(content.to_vec()), step))?;
    let pieces: Vec<_> = read::pieces(bytes, options, expected)?.collect::<Result<_>>()?;
    let tables: Vec<_> = pieces.into_iter().rev().map(|piece| piece()).collect::<Result<_>>()?;
    // A column of JSON lines can be unusable by itself.
    for table in &tables {
        for position in 0..table.header().names.len() {
            table.column(position)?;
        }
    }
    Ok(tables
        .iter()
        .rev()
        .flat_map(|table| (0..table.rows()).map(|at| row(&**table, at)))
        .collect())
}

fn first_line(rows: &[Row]) -> u64 {
    rows.first().map_or(u64::MAX, |(place, _)| place.trim_start_matches("line ").parse().unwrap())
}

/// Whether training took each row for a sound one.
#[derive(Default)]
struct Sound(Vec<bool>);

impl Observer for Sound {
    fn predictions(&mut self, each: &mut dyn Iterator<Item = Option<f32>>) -> Result<()> {
        self.0.extend(each.map(|probability| probability.is_some()));
        Ok(())
    }
}

/// Reading in small pieces equals reading in one, and a model of the rows scores each of them. The
/// first byte chooses the options.
pub fn text(format: Format, input: &[u8]) {
    let [choice, content @ ..] = input else { return };
    let options = ReadOptions {
        format: Some(format),
        no_header: choice & 0x08 != 0,
        decimal: (choice & 0x80 != 0).then_some(b','),
        skip_bad_rows: true,
        ..ReadOptions::default()
    };
    let mut training =
        Training { allow_sorted: true, window: Some(0), force: true, ..Training::default() };
    let (expected, step) = (training.schema.expected(), 1 + usize::from(choice & 0x07).pow(2));
    let whole = rows(content, usize::MAX, &options, &expected).ok();
    assert_eq!(whole, rows(content, step, &options, &expected).ok());
    let Some(whole) = whole else { return };

    if !matches!(format, Format::Csv | Format::Jsonl) && content.is_ascii() {
        let lines = content.split(|byte| b"\n\r".contains(byte));
        let firsts = lines.filter_map(|line| line.iter().find(|byte| !b" \t".contains(byte)));
        let is_packed = [&b"("[..], b"BZh", b"PK"].iter().any(|magic| content.starts_with(magic))
            || content.get(1) == Some(&b'*');
        let rows = firsts.filter(|&&first| first != b'#' || format == Format::Vw).count();
        assert!(whole.len() == rows || is_packed);
    }
    if choice & 0x70 != 0x30 {
        return;
    }
    training.network.kind = (format == Format::Libsvm).then_some(Kind::Logistic);
    training.schema.label = (format == Format::Csv && options.no_header).then(|| "1".to_owned());
    let data = Data::bytes(content).with(options.clone());
    on_one_thread(|| {
        let mut sound = Sound::default();
        let Ok((learner, report)) = training.run_observed(&data, &mut sound) else { return };
        assert_eq!(sound.0.len(), whole.len());
        // A row of importance 0 is sound, and is not learned.
        let counts = |(row, sound): &(&Row, &bool)| **sound && row.1.as_ref().unwrap().0 > 0.0;
        assert_eq!(report.rows, whole.iter().zip(&sound.0).filter(counts).count() as u64);
        assert_eq!(report.skipped.rows, sound.0.iter().filter(|&&sound| !sound).count() as u64);
        let model = Model::from_bytes(&learner.to_bytes()).unwrap();
        if let Ok(mut predictions) = model.predictor().unwrap().predict(&data) {
            // A title that names all of the model's columns is the header of an unlabelled file.
            let scored = rows(content, step, &options, &learner.schema().expected()).unwrap();
            let is_retitled = first_line(&scored) < first_line(&whole);
            assert_eq!(predictions.len(), if is_retitled { scored.len() } else { whole.len() });
            predictions.retain(|prediction| !prediction.is_nan());
            assert!(predictions.len() as u64 >= report.rows || is_retitled);
            assert_probabilities(&predictions);
        }
    });
}

/// A compressed file or an archive gives the same content however its bytes arrive.
pub fn packed(content: &[u8]) {
    const MOST: u64 = 1 << 20;
    let unpacked = |step| {
        let bytes = Bytes::new("input", Drip(Cursor::new(content.to_vec()), step)).ok()?;
        let mut unpacked = Vec::new();
        bytes.take(MOST).read_to_end(&mut unpacked).ok()?;
        Some(unpacked)
    };
    // Damage just past the part that is read shows sooner or later, by the size of the reads.
    let whole = unpacked(usize::MAX);
    let dripped = unpacked(3);
    let is_cut = [&whole, &dripped].into_iter().flatten().any(|bytes| bytes.len() as u64 == MOST);
    assert!(whole == dripped || is_cut);
}

/// A file that is read has just the rows that its header declares, and no byte to spare.
pub fn idx(content: &[u8]) {
    let options = ReadOptions { format: Some(Format::Idx), ..ReadOptions::default() };
    let count = |content: &[u8], step| -> Result<usize> {
        let bytes = Bytes::new("input", Drip(Cursor::new(content.to_vec()), step))?;
        let pieces = read::pieces(bytes, &options, &Expected::default())?;
        pieces.map(|piece| Ok(piece?()?.rows())).sum()
    };
    let rows = count(content, usize::MAX).ok();
    assert_eq!(rows, count(content, 3).ok());
    if let (Some(rows), [0, 0, _, _, a, b, c, d, ..]) = (rows, content) {
        assert_eq!(rows, u32::from_be_bytes([*a, *b, *c, *d]) as usize);
        assert!(count(&content[..content.len() - 1], usize::MAX).is_err());
        assert!(count(&[content, &[0]].concat(), usize::MAX).is_err());
    }
}

/// A configuration means the same in UTF-16, and a refusal is one line that names the place.
pub fn xml(content: &[u8]) {
    let meaning = |content: &[u8]| {
        let config =
            Config::parse(content, Path::new("run.xml")).map_err(|error| error.to_string());
        config.map(|Config { data, training, save_path }| {
            let learning = training.learning;
            assert!(learning.learning_rate.is_none_or(|rate| rate.is_finite() && rate > 0.0));
            let schedule = (learning.learning_rate, learning.batch_size, training.epochs);
            (data.inputs[0].name(), save_path, training.network.hidden, schedule)
        })
    };
    let plain = meaning(content);
    if let Err(message) = &plain {
        assert!(message.starts_with("run.xml") && !message.contains(char::is_control), "{message}");
    }
    if let Some(text) = str::from_utf8(content).ok().filter(|text| !text.starts_with('\u{feff}')) {
        let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
        assert_eq!(plain, meaning(&units.flat_map(u16::to_le_bytes).collect::<Vec<_>>()));
    }
}
