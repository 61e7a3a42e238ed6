"""Benchmarks that are pytest tests, written for pytest-benchmark or pytest-codspeed."""
