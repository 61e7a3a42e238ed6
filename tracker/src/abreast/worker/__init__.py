"""Runs inside the benchmark's environment, where abreast is not installed.

So it uses relative imports, the standard library of Python 3.9, and asv_runner. It uses numpy or torch only
where the benchmark has loaded them.
"""
