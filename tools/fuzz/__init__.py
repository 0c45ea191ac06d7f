"""Fuzzes the readers; see docs/internals/fuzzing.md."""
