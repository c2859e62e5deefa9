def pbkdf2_hmac(
    hash_name: str, password: bytes, salt: bytes, iterations: int, dklen: int | None = None
) -> bytes:
    """RFC 8018's key derivation, which CPython takes from OpenSSL."""
    import hmac

    if iterations < 1 or (dklen is not None and dklen < 1):
        raise ValueError("iteration value and key length must be greater than 0.")
    keyed = hmac.new(bytes(memoryview(password)), digestmod=hash_name)
    key = b""
    while len(key) < (dklen or keyed.digest_size):
        link, block = bytes(memoryview(salt)) + (len(key) // keyed.digest_size + 1).to_bytes(4), 0
        for _ in range(iterations):
            step = keyed.copy()
            step.update(link)
            link = step.digest()
            block ^= int.from_bytes(link)
        key += block.to_bytes(keyed.digest_size)
    return key[:dklen]
