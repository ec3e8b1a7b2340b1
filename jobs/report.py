"""`dataworth report` for spark-submit."""

import sys

from dataworth.cli import main

main(["report", *sys.argv[1:]])
