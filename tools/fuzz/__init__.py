"""Fuzzes the readers; see docs/fuzzing.md."""
