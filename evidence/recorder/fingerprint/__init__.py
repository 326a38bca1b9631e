"""Establishes the environment that a plan would run in, before any step and without a snapshot."""

from evidence.recorder.fingerprint.survey import Fingerprinter

__all__ = ["Fingerprinter"]
