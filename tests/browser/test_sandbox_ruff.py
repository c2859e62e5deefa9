"""ruff in the tab's shell. The findings expected here are those of the same version's own command."""

PROJECT = {
    "pyproject.toml": """
[project]
requires-python = ">=3.9"

[tool.ruff]
line-length = 40
extend-exclude = ["generated/*.py"]
lint.select = ["F", "I", "E711", "E501", "UP017"]
lint.per-file-ignores = {"tests/**" = ["F821"], "!{src,old}/**" = ["E711"]}
""",
    ".gitignore": "scratch.py\n",
    "src/shop/__init__.py": "from shop.cart import total\n",
    "src/shop/cart.py": """import requests, shop.tax
import sys
import os
import datetime

def total(a):
    unused = datetime.timezone.utc
    return a == None, os, requests, shop
""",
    "src/shop/tax.py": "",
    "src/shop/tax.pyi": "",
    "tests/test_cart.py": "import pytest\n\nimport shop\n\npytest, shop, fixture == None\n",
    "old/ruff.toml": 'extend = "../pyproject.toml"\nlint.ignore = ["F"]\nformat.quote-style = "single"\n',
    "old/a.py": 'import os\n\nprint("this line is longer than forty columns")\n',
    "generated/a.py": "import os\n",
    "scratch.py": "import os\n",
}


def test_check_follows_the_projects_settings(sandbox):
    result = sandbox(PROJECT).shell("ruff check --output-format concise")
    assert result.text.splitlines() == [
        "warning: ruff reads no stubs, notebooks or Markdown in the sandbox. Left out: src/shop/tax.pyi",
        "old/a.py:3:41: E501 Line too long (47 > 40)",
        "src/shop/__init__.py:1:23: F401 `shop.cart.total` imported but unused",
        "src/shop/cart.py:1:1: I001 [*] Import block is un-sorted or un-formatted",
        "src/shop/cart.py:2:8: F401 [*] `sys` imported but unused",
        "src/shop/cart.py:7:5: F841 Local variable `unused` is assigned to but never used",
        "src/shop/cart.py:8:17: E711 Comparison to `None` should be `cond is None`",
        "Found 6 errors.",
        "[*] 2 fixable with the `--fix` option (2 hidden fixes can be enabled with the `--unsafe-fixes` option).",  # noqa: E501
        "Exit status 1.",
    ]


def test_fix_applies_unsafe_fixes_only_when_asked(sandbox):
    box = sandbox(PROJECT)
    assert "-import sys\n" in box.shell("ruff check --diff").text
    assert box.changes() == {}
    assert "8 |     return a == None" in box.shell("ruff check src/shop/cart.py").text
    box.shell("ruff check --fix")
    fixed = box.text("src/shop/cart.py")
    assert fixed.startswith("import datetime\nimport os\n\nimport requests\n\nimport shop.tax\n\n\ndef total")
    assert "unused =" in fixed and "a == None" in fixed
    assert box.changes() == {"src/shop/cart.py": "modified"}
    assert not box.shell("ruff check --fix --unsafe-fixes --select E711 src/shop").failed
    assert "a is None" in box.text("src/shop/cart.py")


def test_fixes_that_would_together_empty_a_block_leave_valid_code(sandbox):
    box = sandbox(
        {"a.py": "\ufeffif len('😀'): import json\r\nif True:\r\n    import os\r\n    import sys\r\n"}
    )
    assert not box.shell("ruff check --fix --select F401").failed
    assert box.text("a.py") == "\ufeffif len('😀'): pass\r\nif True:\r\n    pass\r\n"


def test_format_checks_shows_and_writes(sandbox):
    box = sandbox(PROJECT | {"bad.py": "def (:\n"})
    checked = box.shell("ruff format --check old tests")
    assert (
        checked.failed and "old/a.py\n1 file would be reformatted, 1 file already formatted" in checked.text
    )
    assert "+    'this line is longer than forty columns'\n" in box.shell("ruff format --diff old").text
    assert box.shell("echo 'x  =1' | python -m ruff format -q -").text == "x = 1"
    written = box.shell("ruff format").text
    assert (
        "error: Failed to parse bad.py:1:5: Expected an identifier" in written and "Exit status 2." in written
    )
    assert box.changes() == {"old/a.py": "modified", "src/shop/cart.py": "modified"}


def test_settings_of_another_version_are_left_out_and_a_mistyped_option_is_refused(sandbox):
    box = sandbox({"ruff.toml": 'later = true\nlint.select = ["F", "ZZ999"]\n', "a.py": "import os\n"})
    result = box.shell("ruff check").text
    assert "does not know `later`" in result and "does not know `ZZ999`" in result and "F401" in result
    for command in ("check --select XX1", "check --watch", "check nothing.py", "server"):
        assert box.shell(f"ruff {command}").text.endswith("Exit status 2.")
