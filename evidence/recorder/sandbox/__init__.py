"""Runs a scenario's steps in a bubblewrap sandbox."""
