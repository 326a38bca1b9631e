"""Writes bundles and pins: staging, publishing and the index."""
