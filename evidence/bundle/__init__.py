"""Reads and checks one bundle or pack. Nothing here writes."""
