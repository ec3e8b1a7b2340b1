"""`dataworth recommend` for spark-submit."""

import sys

from dataworth.cli import main

main(["recommend", *sys.argv[1:]])
