"""Runs inside the benchmarks' environment, where abreast is not installed.

So it uses relative imports and the standard library of Python 3.9. It uses numpy or torch only where the
benchmark has loaded them. What is particular to one kind of suite is in `suites/KIND/in_worker`.
"""
