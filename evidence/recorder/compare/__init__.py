"""Runs a comparison: cases by runners, against an oracle or golden files."""
