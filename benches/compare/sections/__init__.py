"""The sections of the report: each has `run(bench)`, which returns its Markdown."""
