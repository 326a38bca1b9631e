"""Finds secrets in text and streams, and masks them. `redactor.py` is the way in."""
