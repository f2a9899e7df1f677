"""`python -m portwright`."""

from portwright.cli.main import main

main()
