"""The children of `multiprocessing`. They are real processes, but cannot share a pipe or a semaphore with us.

So those stay in the parent, and a child asks for each use of one over its standard input and output.
"""

import io
import itertools
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing import context, popen_fork, reduction, spawn, util
from multiprocessing.connection import Connection
from subprocess import _args_from_interpreter_flags  # type: ignore[attr-defined]
from typing import Any, NoReturn

from .processes import start

_SLICE_SECONDS = 0.1


class Popen(popen_fork.Popen):
    """The parent's side of one child."""

    method = "spawn"

    def _launch(self, process: object) -> None:
        self.shared: list[Any] = []
        job = io.BytesIO()
        context.set_spawning_popen(self)  # type: ignore[arg-type]
        try:
            reduction.dump(spawn.get_preparation_data(getattr(process, "name", "")), job)
            reduction.dump(process, job)
        finally:
            context.set_spawning_popen(None)
        (their_input, answers), (questions, their_output) = os.pipe(), os.pipe()
        command = [sys.executable, *_args_from_interpreter_flags(), "-m", "_sandbox.commands.run_worker"]
        self.pid = start(command, (their_input, their_output, 2))
        util.close_fds(their_input, their_output)  # type: ignore[attr-defined]
        self.sentinel, self._alive = os.pipe()
        self.finalizer = util.Finalize(self, os.close, (self.sentinel,))
        self._questions, self._answers = Connection(questions), Connection(answers)
        self._answering = threading.Lock()
        self._answers.send_bytes(job.getvalue())
        threading.Thread(target=self._serve, daemon=True).start()

    def duplicate_for_child(self, fd: int) -> NoReturn:
        raise OSError(
            "Processes cannot share memory, files or sockets in the sandbox. Use a Queue or a Pipe."
        )

    def _serve(self) -> None:
        with suppress(EOFError), self._questions:
            while True:
                number, *question = self._questions.recv()
                if number is None:
                    os.write(1, *question)
                else:
                    threading.Thread(target=self._answer, args=(number, *question), daemon=True).start()
        for each in self.shared:
            if isinstance(each, Connection):
                each.close()
        os.close(self._alive)

    def _answer(self, number: int, index: int, method: str, args: tuple[object, ...]) -> None:
        target = self.shared[index]
        result: object
        try:
            # It waits in slices, so that nothing is taken on behalf of a child that has been ended.
            if method == "take":
                result = self._within(target.take, *args)
            elif method == "recv_bytes":
                result = self._within(target.poll, None) and target.recv_bytes()
            else:
                result = getattr(target, method)(*args)
        except Exception as error:
            result = error
        with self._answering, suppress(OSError):
            self._answers.send((number, result))

    def _within(self, attempt: Callable[[float], bool], seconds: Any) -> bool:
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        while not self._questions.closed:
            left = max(0, deadline - time.monotonic())
            if attempt(min(left, _SLICE_SECONDS)):
                return True
            if left <= _SLICE_SECONDS:
                break
        return False


def share(thing: object) -> "ParentsObject":
    """What stands for `thing` in the child that is being started."""
    context.assert_spawning(thing)
    shared = context.get_spawning_popen().shared  # type: ignore[union-attr]
    shared.append(thing)
    return ParentsObject(len(shared) - 1)


class ParentsObject:
    def __init__(self, index: int) -> None:
        self.index = index

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return lambda *args: _parents[0].ask(self.index, method, args)


class ParentsConnection(Connection):
    def __init__(self, far: ParentsObject, readable: bool, writable: bool) -> None:
        super().__init__(sys.maxsize, readable, writable)
        self.far = far

    def _send_bytes(self, data: bytes) -> None:
        self.far.send_bytes(bytes(data))

    def _recv_bytes(self, maxsize: int | None = None) -> io.BytesIO:
        received = io.BytesIO()
        received.write(self.far.recv_bytes())
        return received

    def _poll(self, timeout: float | None) -> bool:
        return bool(self.far.poll(timeout))

    def _close(self) -> None:
        self.far.close()

    def __del__(self) -> None:
        """The parent closes its end when we exit."""


def _reduce_connection(connection: Any) -> tuple[type, tuple[object, ...]]:
    modes = connection.readable, connection.writable
    own = connection.far if hasattr(connection, "far") else Connection(os.dup(connection.fileno()), *modes)
    return ParentsConnection, (share(own), *modes)


reduction.register(Connection, _reduce_connection)
reduction.register(ParentsConnection, _reduce_connection)


class Parent(io.RawIOBase):
    """The child's side. What is written to it goes to the parent's standard output."""

    def __init__(self) -> None:
        self._answers, self._questions = Connection(os.dup(0)), Connection(os.dup(1))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._asking = threading.Lock()
        self._numbers = itertools.count()
        self._open: dict[int, Future[Any]] = {}
        self.job = io.BytesIO(self._answers.recv_bytes())
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, *question: object) -> Any:
        number = next(self._numbers)
        answer = self._open[number] = Future()
        self._send(number, *question)
        if isinstance(result := answer.result(), Exception):
            raise result
        return result

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._send(None, bytes(data))
        return len(data)

    def _send(self, *message: object) -> None:
        with self._asking:
            self._questions.send(message)

    def _listen(self) -> None:
        while True:
            number, result = self._answers.recv()
            self._open.pop(number).set_result(result)


_parents: list[Parent] = []


def work() -> int:
    """The life of a child. Gives its exit status."""
    _parents.append(parent := Parent())
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(parent), "utf-8", line_buffering=True)
    starting: Any = context.process.current_process()  # type: ignore[attr-defined]
    starting._inheriting = True
    spawn.prepare(pickle.load(parent.job))
    process = pickle.load(parent.job)
    del starting._inheriting
    never_closed, _ = os.pipe()
    status: int = process._bootstrap(parent_sentinel=never_closed)
    # While the parent can still be asked.
    util._exit_function()  # type: ignore[attr-defined]
    return status
