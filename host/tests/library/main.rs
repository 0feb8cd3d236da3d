//! Tests of the library's public interface, one module a topic.

mod model_file;
mod rows;
mod support;
