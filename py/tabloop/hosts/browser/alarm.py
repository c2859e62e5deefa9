"""What stands in for `signal.setitimer` in a tab."""

import js
import pyodide_js


def set_alarm(signal: int, seconds: float) -> None:
    js.tabloopHost.setAlarm(pyodide_js, int(signal), seconds)
