"""The asv suite for opkernels. docs/suite.md describes it."""

import os

# numpy's BLAS starts its thread pool on import, and asv forks every case from the process that imports this.
os.environ.setdefault("OMP_NUM_THREADS", "1")
