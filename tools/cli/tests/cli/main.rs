//! Tests that drive the real binary, one module a topic.

mod commands;
mod dense;
mod durability;
mod export;
mod fixtures;
mod merging;
mod models;
mod reading;
mod sandbox;
mod serve;
mod streams;
mod training;
