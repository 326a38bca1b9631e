"""Finds secrets whose values are known."""
