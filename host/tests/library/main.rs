//! Tests of the library's public interface, one module a topic.

#[cfg(feature = "parquet")]
mod columnar;
mod containers;
mod crosses;
mod delimited;
mod json_lines;
mod lines;
mod model_file;
mod reading;
mod rows;
mod source;
mod spellings;
mod support;
