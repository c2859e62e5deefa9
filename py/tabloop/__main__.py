import sys

from tabloop.cli import main

sys.exit(main())
