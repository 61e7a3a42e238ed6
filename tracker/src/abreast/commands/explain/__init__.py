"""Finds where the head spends the time that the base does not."""
