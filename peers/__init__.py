"""opkernels beside what a user would call instead. docs/speed.md has the method and the figures."""
