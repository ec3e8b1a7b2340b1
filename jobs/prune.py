"""`dataworth prune` for spark-submit."""

import sys

from dataworth.cli import main

main(["prune", *sys.argv[1:]])
