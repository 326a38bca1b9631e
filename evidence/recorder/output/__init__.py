"""Redacts what a run produced, and writes it into the bundle."""
