//! Tests that drive the real binary, one module a topic.

mod commands;
mod crosses;
mod dense;
mod durability;
mod explaining;
mod export;
mod fixtures;
mod health;
mod later;
mod memory;
mod merging;
mod models;
mod notes;
mod numbers;
mod objectives;
mod reading;
mod reporting;
mod results;
mod sampling;
mod sandbox;
mod serve;
mod streams;
mod training;
