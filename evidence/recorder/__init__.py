"""Runs a scenario's steps and collects facts. It never decides VERIFIED."""
