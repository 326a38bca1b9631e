"""Test reports and metrics: bytes in, values out."""
