"""A child of `multiprocessing`."""

import sys

from _sandbox.workers import work

if __name__ == "__main__":
    sys.exit(work())
