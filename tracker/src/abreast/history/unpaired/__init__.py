"""Levels and changes from plain asv results, where each commit was measured alone."""
