//! Where a network's numbers lie: `design` describes a network and lays it out, and `connections`
//! is the resulting table, which the kernels and the model file share.

pub(super) mod connections;
pub(super) mod design;
