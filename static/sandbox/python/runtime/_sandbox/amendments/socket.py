from socket import AF_INET, SOCK_STREAM, _fallback_socketpair, socket  # type: ignore[attr-defined]


def socketpair(family: int | None = None, type: int = SOCK_STREAM, proto: int = 0) -> tuple[socket, socket]:
    """A pair over the loopback address, also where Unix sockets are asked for."""
    pair: tuple[socket, socket] = _fallback_socketpair(AF_INET, type, proto)
    return pair
