"""`dataworth value` for spark-submit."""

import sys

from dataworth.cli import main

main(["value", *sys.argv[1:]])
