from ssl import SSLContext


def _refuse(*args: object, **kwargs: object) -> None:
    raise NotImplementedError("TLS is not available in the sandbox.")


# Pyodide's contexts keep their settings, but have no OpenSSL behind them.
SSLContext.wrap_socket = SSLContext.wrap_bio = _refuse  # type: ignore[method-assign,assignment]
