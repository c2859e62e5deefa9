from typing import Annotated, Literal

import pytest

from tabloop import TabloopError, tool


def test_the_signature_and_docstring_become_the_schema():
    @tool(needs_approval=True)
    def order(
        dish: str,
        size: Literal["s", "l"],
        extras: list[str] | None = None,
        tip: Annotated[float, "In euros."] = 0,
    ):
        """Order food.

        Args:
            dish: What to eat,
                by name.

        Returns:
            nothing: useful
        """
        return dish, size

    assert (order.name, order.description, order.needs_approval) == ("order", "Order food.", True)
    assert order.schema["required"] == ["dish", "size"]
    assert order.schema["properties"] == {
        "dish": {"type": "string", "description": "What to eat, by name."},
        "size": {"type": "string", "enum": ["s", "l"]},
        "extras": {"type": "array", "items": {"type": "string"}},
        "tip": {"type": "number", "description": "In euros."},
    }
    assert order.execute({"dish": "soup", "size": "s"}) == ("soup", "s")


def test_a_literal_of_several_types_allows_them_all():
    @tool
    def take(how_many: Literal["all", 1]): ...

    assert take.schema["properties"]["how_many"] == {"enum": ["all", 1]}


def test_what_a_model_cannot_pass_is_refused_with_the_cure():
    def odd_type(when: complex): ...

    def unnamed(*words: str): ...

    with pytest.raises(TabloopError, match="write the schema yourself"):
        tool(odd_type)
    with pytest.raises(TabloopError, match="named parameters"):
        tool(unnamed)
