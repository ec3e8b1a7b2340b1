"""`dataworth price` for spark-submit."""

import sys

from dataworth.cli import main

main(["price", *sys.argv[1:]])
