import pytest

from tabloop.errors import TabloopError
from tabloop.hosts import sse
from tabloop.hosts.sse import EventParser, ServerEvent


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_events_are_read_as_the_standard_says(line_end):
    stream = (
        "\ufeffevent: ping\ndata: é\u2028\ndata:  b\n\n: comment\n\nid: 7\nretry: 500\ndata\n\ndata: cut\n"
    )
    parser = EventParser()
    events = parser.feed(stream.replace("\n", line_end).encode())
    assert events == [ServerEvent("ping", "é\u2028\n b"), ServerEvent("message", "")]
    assert (parser.last_id, parser.retry_seconds) == ("7", 0.5)


def test_the_limit_is_on_one_event_and_not_on_the_stream(monkeypatch):
    monkeypatch.setattr(sse, "MAX_EVENT_CHARS", 100)
    parser = EventParser()
    assert len(parser.feed(b"data: x\n\n" * 100)) == 100
    with pytest.raises(TabloopError, match="over 100 characters"):
        parser.feed(b"data: x\n" * 100)
