"""`python -m evidence`."""

from evidence.cli.main import main

main()
