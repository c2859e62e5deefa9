"""static/api/events.js gives tsc the same events that loop/events.py gives mypy."""

import re
from typing import NotRequired, get_args, get_origin, get_type_hints

from tabloop.loop.events import Event
from tests.support import ROOT


def python_fields(data):
    hints = get_type_hints(data, include_extras=True)
    return sorted(name + "?" * (get_origin(hint) is NotRequired) for name, hint in hints.items())


def test_javascript_knows_every_event_type_and_field():
    source = (ROOT / "static/api/events.js").read_text("utf-8")
    objects = {
        name: sorted(
            field + "?" * bool(bracket) for bracket, field in re.findall(r"@property \{.*\} (\[?)(\w+)", body)
        )
        for name, body in re.findall(r"@typedef \{object\} (\w+)(.*?)\*/", source, re.S)
    }
    unions = {name: parts.split(" | ") for parts, name in re.findall(r"@typedef \{([\w |]+)\} (\w+)", source)}
    in_javascript = {
        type: sorted(objects[each] for each in ([data] if data in objects else unions[data]))
        for type, data in re.findall(r"EventOf<'(\w+)', (\w+)>", source)
    }
    assert in_javascript == {
        get_args(type)[0]: sorted(map(python_fields, get_args(data) or [data]))
        for type, data in map(get_args, get_args(Event))
    }
