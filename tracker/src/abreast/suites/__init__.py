"""The kinds of benchmark suite. Workers import this package too, so this file imports nothing."""
