"""Builds the programs for a CPU, runs them in an emulator, and compares them with the host."""
