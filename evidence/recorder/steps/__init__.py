"""Runs steps in order, from their start to their verdict."""
