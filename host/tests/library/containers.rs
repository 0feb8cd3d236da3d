//! Compressed files, zip archives and folders.

use std::io::{self, Read, Write};
use std::path::Path;

use pairnet::read::{self, Bytes, Expected, ReadOptions};
use pairnet::{Data, Training};
use rawzip::{CompressionMethod, ZipArchiveWriter};

use crate::reading::{assert_fails, described, rows_of, tables};

const TABLE: &str = "label,a\n1,x\n0,y\n";

/// `TABLE` as xz packs it.
const XZ: &[u8] =
    b"\xfd\x37\x7a\x58\x5a\x00\x00\x01\x69\x22\xde\x36\x02\x00\x21\x01\x16\x00\x00\x00\x74\x2f\
    \xe5\xa3\x01\x00\x0f\x6c\x61\x62\x65\x6c\x2c\x61\x0a\x31\x2c\x78\x0a\x30\x2c\x79\x0a\x00\
    \x13\x8b\x48\xce\x00\x01\x24\x10\xe9\x44\xd9\xcc\x90\x42\x99\x0d\x01\x00\x00\x00\x00\x01\
    \x59\x5a";

fn bzip2(content: &[u8]) -> Vec<u8> {
    let mut packer = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    packer.write_all(content).unwrap();
    packer.finish().unwrap()
}

fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut archive = ZipArchiveWriter::new(&mut bytes);
    for (name, content) in files {
        let file = archive.new_file(*name).compression_method(CompressionMethod::DEFLATE);
        let (mut entry, config) = file.start().unwrap();
        let mut writer =
            config.wrap(flate2::write::DeflateEncoder::new(&mut entry, Default::default()));
        writer.write_all(content.as_bytes()).unwrap();
        let (packer, descriptor) = writer.finish().unwrap();
        packer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap();
    bytes
}

fn rows_in(data: &Data) -> Vec<String> {
    let mut stream = data.open(Training::default().schema.expected()).unwrap();
    described(&stream.sample(usize::MAX, || true).unwrap())
}

fn write(folder: &Path, files: &[(&str, &str)]) {
    for (name, content) in files {
        let path = folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
}

#[test]
fn packed_files_give_their_rows_and_fail_if_cut_short() {
    let options = ReadOptions::default();
    let from_macos = zip(&[("rows.csv", TABLE), ("__MACOSX/._rows.csv", "\0")]);
    let in_two_streams = [bzip2(b"label,a\n1,x\n"), bzip2(b"0,y\n")].concat();
    for packed in [XZ, &in_two_streams, &from_macos] {
        assert_eq!(rows_of(packed, &options), ["label=1 a=x", "label=0 a=y"]);
        let cut = &packed[..packed.len() - 9];
        assert!(tables(cut, usize::MAX, &options, &Expected::default()).is_err());
    }
}

#[test]
fn a_zip_archive_has_one_file_whose_name_gives_the_format() {
    assert_eq!(rows_in(&Data::bytes(zip(&[("day/1.vw", "1 |a x")]))), ["label=1 a=x"]);
    let train = |bytes| Training::default().run(&Data::bytes(bytes));
    assert_fails(train(zip(&[("a.csv", TABLE), ("b.csv", TABLE)])), "more than one file");
    assert_fails(train(zip(&[("[Content_Types].xml", "")])), "save a spreadsheet as CSV");
}

#[test]
fn content_without_end_is_refused() {
    let frame = zstd::encode_all(io::repeat(b'x').take(10_000_000), 1).unwrap();
    let mut bomb = Bytes::new("input", io::Cursor::new(frame.repeat(1000))).unwrap();
    let error = io::copy(&mut bomb, &mut io::sink()).unwrap_err();
    assert!(error.to_string().contains("500 times its size"), "{error}");

    let blank = Bytes::new("input", TABLE.as_bytes().chain(io::repeat(b'\n'))).unwrap();
    let expected = Training::default().schema.expected();
    let mut pieces = read::pieces(blank, &ReadOptions::default(), &expected).unwrap();
    assert_fails(pieces.try_for_each(|piece| piece.map(drop)), "of blank lines");
}

#[test]
fn hive_folders_give_their_columns_in_natural_order() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("rate=0.1");
    write(
        &root,
        &[
            ("day=10/city=New%20York/part-10.csv", "label\n1"),
            ("day=10/city=New%20York/part-2.csv", "label\n0"),
            ("day=9/city=__HIVE_DEFAULT_PARTITION__/part-0.csv", "label\n1"),
            ("day=9/city=__HIVE_DEFAULT_PARTITION__/part-1.parquet", ""),
            ("day=-1/city=Rome/part-0.csv", "label,city\n0,Roma"),
        ],
    );
    let rows = [
        "label=0 city=Roma day=-1",
        "label=1 day=9 city=",
        "label=0 day=10 city=New York",
        "label=1 day=10 city=New York",
    ];
    assert_eq!(rows_in(&Data::file(&root)), rows);
    assert_eq!(rows_in(&Data::new([root.join("day=9"), root.join("day=10")])), rows[1..]);

    let (learner, _) = Training::default().run(&Data::file(&root)).unwrap();
    let predict = |data| learner.predictor().predict(&data).unwrap();
    assert_eq!(predict(Data::file(root.join("day=9"))), predict(Data::bytes("day,city\n9,")));
}

#[test]
fn keys_of_an_earlier_part_may_be_left_out_of_a_later_one() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), &[("0.json", r#"{"label":1,"a":"x"}"#), ("1.json", r#"{"label":0}"#)]);
    assert_eq!(rows_in(&Data::file(folder.path())), ["label=1 a=x", "label=0 a="]);
}

#[test]
fn keys_of_a_later_part_are_columns_of_an_earlier_one() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), &[("0.json", r#"{"label":0}"#), ("1.json", r#"{"label":1,"a":"x"}"#)]);
    assert_eq!(rows_in(&Data::file(folder.path())), ["label=0 a=", "label=1 a=x"]);
}

#[test]
fn a_delta_table_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), &[("0.csv", TABLE), ("_delta_log/0.json", "{}")]);
    assert_fails(Training::default().run(&Data::file(folder.path())), "deleted rows");
}

#[test]
fn a_stray_delimiter_in_the_first_row_spoils_no_other() {
    let rows = rows_in(&Data::bytes("label,a\n1,x,\n0,y\n"));
    assert_eq!(rows, ["label=1 a=x", "label=0 a=y"]);
}

#[test]
fn rows_without_a_header_may_look_like_another_format() {
    let mut data = Data::bytes("1\tx\tdrama|war\n0\ty\twar\n");
    data.options.no_header = true;
    assert_eq!(rows_in(&data), ["1=1 2=x 3=drama|war", "1=0 2=y 3=war"]);
}

#[test]
fn text_of_another_format_names_the_option() {
    for (content, format) in [
        (r#"{"label":1,"a":"x"}"#, "jsonl"),
        ("1 |a x |b y", "vw"),
        ("1 | x y", "vw"),
        ("1 3:0.5 7:1", "libsvm"),
        ("1 0:3:1 1:7:1", "ffm"),
    ] {
        let trained = Training::default().run(&Data::bytes(format!("{content}\n{content}\n")));
        assert_fails(trained, &format!("add --format {format}"));
    }
}
