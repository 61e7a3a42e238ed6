"""opkernels beside what a user would call instead. docs/accuracy.md has the method and the figures."""

import os

# By default numpy's threads spin for tens of milliseconds after a product, on the cores that the next call needs.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
