"""`python -m umsd`."""

from umsd.cli import main

main()
