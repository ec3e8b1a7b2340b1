"""`dataworth coldstart` for spark-submit."""

import sys

from dataworth.cli import main

main(["coldstart", *sys.argv[1:]])
