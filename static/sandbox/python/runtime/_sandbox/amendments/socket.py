from socket import AF_INET, SOCK_STREAM, _fallback_socketpair, socket  # type: ignore[attr-defined]


def socketpair(family: int | None = None, type: int = SOCK_STREAM, proto: int = 0) -> tuple[socket, socket]:
    """A pair over the loopback address, also where Unix sockets are asked for."""
    pair: tuple[socket, socket] = _fallback_socketpair(AF_INET, type, proto)
    return pair


def _connect_ex(self: socket, address: tuple[str, int]) -> int:
    """The one in C would give Emscripten's number for the error."""
    try:
        self.connect(address)
    except OSError as error:
        if error.errno is None or error.errno < 0:
            raise
        return error.errno
    return 0


socket.connect_ex = _connect_ex  # type: ignore[method-assign,assignment]
