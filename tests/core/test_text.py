"""Bytes become text one way everywhere, and a rewrite changes only what the text changed."""

import pytest

from tabloop.errors import TabloopError
from tabloop.text import decode, encode_like, is_binary, well_formed

MARKED = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
FORMS = [("", "utf-8"), ("", "cp1252"), *(("\ufeff", name) for name in MARKED)]


@pytest.mark.parametrize(("mark", "encoding"), FORMS)
def test_each_encoding_is_read_and_written_back(mark, encoding):
    data = f"{mark}name=José €\r\nn=1\r\n".encode(encoding)
    assert not is_binary(data)
    assert decode(data) == "name=José €\r\nn=1\r\n"
    assert encode_like(data, "name=José €\nn=ü\n", "f") == f"{mark}name=José €\r\nn=ü\r\n".encode(encoding)


@pytest.mark.parametrize(
    ("original", "text", "expected"),
    [
        (b"a\nb\r\nc\nd", "new\na\nb\nC\nd", b"new\na\nb\r\nC\nd"),
        (b"a\r\nb", "a\nb\nc\n", b"a\r\nb\r\nc\r\n"),
        (b"a\rb\r", "a\nx\nb\n", b"a\rx\rb\r"),
        (b"a\n", "a\n1\r2\n", b"a\n1\r2\n"),
        (b"", "a\r\nb\n", b"a\r\nb\n"),
        ("\ufeff\ufeffa".encode(), "\ufeffb", "\ufeff\ufeffb".encode()),
        (b"a\n", "é\n", "é\n".encode()),
        (b"\x81\x8d\x8f\x90\x9d\na\n", "\x81\x8d\x8f\x90\x9d\nb\n", b"\x81\x8d\x8f\x90\x9d\nb\n"),
        (b"\xef\xbb\xbfa\n", "\ufeffb\n", b"\xef\xbb\xbfb\n"),
        (b"\xef\xbb\xbf\xe9\n\xe8\na\n", "\ufffd\n\ufffd\nb\n", b"\xef\xbb\xbf\xe9\n\xe8\nb\n"),
    ],
)
def test_a_rewrite_keeps_what_it_did_not_touch(original, text, expected):
    assert encode_like(original, text, "f") == expected


@pytest.mark.parametrize(
    ("original", "text", "cause"),
    [
        (b"Jos\xe9", "José →", r"f is not UTF-8.*U\+2192.*convert"),
        (b"a", "\ud83d", "half a character"),
        (b"\xef\xbb\xbf\xe9 a", "\ufffd b", "not valid UTF-8"),
        (b"\xff\xfea\x00\n", "b\ufffd", "not valid UTF-16"),
    ],
)
def test_a_rewrite_that_would_lose_something_is_refused(original, text, cause):
    with pytest.raises(TabloopError, match=cause):
        encode_like(original, text, "f")


def test_any_bytes_decode_and_come_back():
    for mark in (b"", *("\ufeff".encode(name) for name in MARKED)):
        data = mark + bytes(range(255))
        assert encode_like(data, decode(data), "f") == data


def test_a_nul_character_means_binary():
    assert is_binary(b"\x89PNG\0") and is_binary(b"\xff\xfea\0\0\0") and is_binary("ab".encode("utf-16-le"))


def test_half_a_character_is_replaced_and_two_halves_are_joined():
    assert well_formed("é\ud83d \ud83d\ude00\udce9") == "é\ufffd 😀\ufffd"


def test_utf_8_with_a_stray_byte_is_still_utf_8():
    data = "Grüße\nx\n".encode() + b"\xe9\n"
    assert decode(data) == "Grüße\nx\n\ufffd\n"
    assert encode_like(data, "Grüße\nü\n\ufffd\n", "f") == "Grüße\nü\n".encode() + b"\xe9\n"
