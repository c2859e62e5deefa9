"""Running the real command, with or without a person at a terminal."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager

TABLOOP = (sys.executable, "-m", "tabloop")

# A shell's background job ignores Ctrl-C, and its children would too. A handler is not handed down.
signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def started(*arguments, typed=None, env=None, command=TABLOOP):
    """`typed` is what the person enters, line by line. Without it there is no terminal."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, (typed or "").encode())
    process = subprocess.Popen(
        [*command, *map(str, arguments)],
        stdin=subprocess.DEVNULL if typed is None else terminal,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | (env or {}),
    )
    try:
        yield process
    finally:
        process.kill()
        process.communicate()
        os.close(keyboard)
        os.close(terminal)


def tabloop(*arguments, status=0, **options):
    with started(*arguments, **options) as process:
        stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == status, stderr
    assert "Traceback" not in stderr
    return subprocess.CompletedProcess(arguments, status, stdout, stderr)
