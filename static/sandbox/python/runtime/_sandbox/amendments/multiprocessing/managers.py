from multiprocessing.managers import BaseManager


def _refuse(*args: object, **kwargs: object) -> None:
    raise OSError("A manager cannot be reached by other processes in the sandbox. Use a Queue or a Pipe.")


BaseManager.start = _refuse  # type: ignore[method-assign]
