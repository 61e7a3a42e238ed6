"""The part of an asv suite that runs inside a worker. Like `abreast.worker`, it keeps to Python 3.9."""
