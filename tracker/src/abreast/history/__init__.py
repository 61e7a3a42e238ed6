"""Runs, then series, then events."""
