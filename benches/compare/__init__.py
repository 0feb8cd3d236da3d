"""Measures pairnet beside its peers. `benches/run` is the entry point."""
