"""Comparing methods over seeds. A task's own `study` module says what a job trains and measures."""
