"""Builds revisions and drives pairs of worker processes."""
