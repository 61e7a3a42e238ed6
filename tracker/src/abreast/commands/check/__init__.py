"""Whether a benchmark measures what it means to."""
