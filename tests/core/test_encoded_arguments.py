"""Arguments that a model has encoded as strings, wherever the schema states their type."""

import pytest

from tabloop import Tool
from tabloop.tools.arguments import checked_arguments

POINT = {"type": "object", "properties": {"x": {"type": "integer"}, "label": {"type": "string"}}}
DEFINITIONS = {
    "Point": POINT,
    "a/b": {"$ref": "#/$defs/Point"},
    "Loop": {"anyOf": [{"$ref": "#/$defs/Loop"}, {"type": "boolean"}]},
    "Tree": {"properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/Tree"}}}},
    "Maybe": {"type": ["integer", "null"]},
}
TAGGED = [
    {"properties": {"kind": {"const": kind}, "value": {"type": kind}}} for kind in ("string", "integer")
]


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


@pytest.mark.parametrize(
    ("schema", "sent", "meant"),
    [
        (ref("Point"), '{"x": "1", "label": "2"}', {"x": 1, "label": "2"}),
        (ref("a~1b"), {"x": 1.0, "label": None}, {"x": 1}),
        ({"anyOf": [ref("Point"), {"type": "null"}]}, '{"x": 1}', {"x": 1}),
        ({"allOf": [ref("Point"), {"description": "Where"}]}, '{"x": 1}', {"x": 1}),
        ({"oneOf": [{"type": "array", "items": ref("Point")}, ref("Point")]}, '["{\\"x\\": 1}"]', [{"x": 1}]),
        ({"oneOf": TAGGED}, {"kind": "integer", "value": "1"}, {"kind": "integer", "value": 1}),
        ({"oneOf": TAGGED}, {"kind": "string", "value": "1"}, {"kind": "string", "value": "1"}),
        ({"additionalProperties": ref("Point")}, {"a": "{}"}, {"a": {}}),
        ({"prefixItems": [{"type": "string"}], "items": {"type": "number"}}, '["1", "2"]', ["1", 2]),
        (ref("Tree"), '{"kids": [{"kids": "[]"}]}', {"kids": [{"kids": []}]}),
        (ref("Loop"), "true", True),
        (ref("Maybe"), "null", None),
        (ref("Maybe"), None, None),
        ({"enum": [1, 2]}, "2", 2),
        # These may be meant as they are, or cannot be what is wanted.
        ({"anyOf": [ref("Point"), {"type": "string"}]}, "{}", "{}"),
        ({"anyOf": [{}, {"type": "integer"}]}, "1", "1"),
        ({"enum": ["1", 1]}, "1", "1"),
        ({"type": "integer"}, "true", "true"),
        ({"type": "number"}, "NaN", "NaN"),
        (ref("Absent"), "{}", "{}"),
        ({"$ref": "https://a.test/schema"}, "{}", "{}"),
        ({"type": "object", "properties": None}, '{"a": "1"}', {"a": "1"}),
    ],
)
def test_a_value_is_decoded_where_its_schema_takes_no_string(schema, sent, meant):
    whole = {"type": "object", "properties": {"a": schema}, "$defs": DEFINITIONS}
    found = checked_arguments(Tool("t", "", whole, print, validate=False), {"a": sent})
    assert repr(found) == repr({"a": meant})
