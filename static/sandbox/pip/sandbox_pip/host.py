"""Requests to the host, which is outside the sandbox. Several can be under way at once."""

import json
from concurrent.futures import Future, ThreadPoolExecutor

from _sandbox.kernel import call

from sandbox_pip import InstallError

_threads = ThreadPoolExecutor(6)
_answers: dict[tuple[str, str], Future[bytes]] = {}


def request(kind: str, **params: str) -> Future[bytes]:
    """Start a request, unless it was made before. Its `result()` may raise an InstallError."""
    key = kind, json.dumps(params)
    if key not in _answers:
        _answers[key] = _threads.submit(_ask, *key)
    return _answers[key]


def is_out_of_reach() -> bool:
    """Whether every request has failed, as when the user said no or the network is down."""
    return bool(_answers) and all(answer.exception() for answer in _answers.values())


def _ask(kind: str, params: str) -> bytes:
    try:
        return bytes(call("request", kind, params))
    except OSError as error:
        raise InstallError(error.strerror) from None
