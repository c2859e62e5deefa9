"""The script behind the `pytest` command."""

import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]
    sys.argv[0] = "/usr/bin/pytest"

    import pytest

    sys.exit(pytest.main())
