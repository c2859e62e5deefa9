from multiprocessing.context import ForkServerProcess, SpawnProcess


def _start_in_sandbox(process: object) -> object:
    from _sandbox.workers import Popen

    return Popen(process)  # type: ignore[arg-type]


SpawnProcess._Popen = ForkServerProcess._Popen = staticmethod(_start_in_sandbox)  # type: ignore[method-assign,assignment]
