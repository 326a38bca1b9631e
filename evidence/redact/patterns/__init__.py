"""Finds secrets by their shape."""
