"""Gathers the facts for `validate` and `gate`. It imports nothing that records or writes."""
