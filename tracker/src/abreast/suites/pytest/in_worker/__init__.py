"""The part that runs in the benchmarks' environment, under the rules of `abreast.worker`."""
