//! Tests of the library's public interface, one module a topic.

#[cfg(feature = "parquet")]
mod columnar;
mod delimited;
mod lines;
mod model_file;
mod reading;
mod rows;
mod source;
mod support;
