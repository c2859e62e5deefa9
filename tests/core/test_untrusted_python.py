import pytest

from tabloop.hosts import untrusted
from tabloop.hosts.untrusted import parse_python


@pytest.fixture(autouse=True)
def as_in_a_tab(monkeypatch):
    monkeypatch.setattr(untrusted, "IN_BROWSER", True)


@pytest.mark.parametrize("link", [b"+ 1", b".b()", b"\nelif a: a"])
def test_a_chain_that_would_overflow_a_tab_is_not_parsed(link):
    with pytest.raises(RecursionError, match="too long"):
        parse_python(b"if a: a" + link * 2000)


def test_long_files_and_tables_are_parsed_and_their_errors_found():
    source = b"a = b + c\n" * 600 + b"table = {" + b"1: 'one',\n" * 600
    assert len(parse_python(source + b"}").body) == 601
    with pytest.raises(SyntaxError, match="never closed"):
        parse_python(source)
