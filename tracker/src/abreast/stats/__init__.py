"""From samples to verdicts. Nothing here reads a clock or a file."""
