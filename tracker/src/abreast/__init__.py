"""Paired benchmark comparisons for asv projects. The command line and its JSON are the public surface."""
