"""`dataworth check` for spark-submit."""

import sys

from dataworth.cli import main

main(["check", *sys.argv[1:]])
