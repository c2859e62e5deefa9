"""Starts the installer: `start.py pip ARGUMENT…`, or `start.py JOB FOLDER WORD…` for a job in jobs.py."""

import sys
from pathlib import Path

# The repository may be one of the installer's own libraries, and so may an installed package.
sys.path[:] = [each for each in sys.path if not each.startswith(("/repository", "/usr/local/"))]
sys.path += map(str, Path("/usr/share/wheels/resolvelib").glob("*.whl"))

if sys.argv[1] == "pip":
    from sandbox_pip import pip

    sys.exit(pip.main(*sys.argv[2:]))
else:
    from sandbox_pip import jobs

    sys.exit(jobs.main(*sys.argv[1:]))
