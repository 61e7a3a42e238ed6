"""`python -m abreast`. pip checks the version of Python, but this also runs from a checkout."""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    # No f-string: Python 2 must be able to parse this file.
    sys.stderr.write("abreast: Python 3.11 or later is needed, and this is " + sys.version.split()[0] + ".\n")
    sys.exit(2)

from abreast.cli.main import main

main()
