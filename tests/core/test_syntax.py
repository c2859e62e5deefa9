"""The warning after a write that does not parse. Each host has its own way to the parsers."""

import pytest

from tabloop.errors import Unreachable
from tabloop.tools import syntax
from tests.core.workspace import contents, workspace
from tests.core.worktrees import Author

BROKEN = [
    ("a.js", "a();\nexport const x = (((;\n", "Unexpected token at line 2."),
    ("a.js", "let a;\nlet a;\n", "Identifier 'a' has already been declared at line 2."),
    ("a.mjs", "\n\nconst a: number = 1;\n", "at line 3."),
    ("a.ts", "class A {\n  m(@inject() a: B) {}\n  n( {}\n}\n", "at line 4."),
    ("a.tsx", "const a = (\n  <div><b></div>\n);\n", "Unterminated JSX contents at line 2."),
    ("a.jsx", "a();\r\nconst b = 'open\r\n", "Unterminated string constant at line 2."),
    ("a.yml", "a: 1\n---\nb:\n  c: 1\n d: 2\n", "at line 5."),
    ("a.yaml", "on: push\nrun: ${{ a }}: b\n", "mapping values are not allowed here at line 2."),
    ("a.yaml", "a:\n\tb: 1\n", "at line 2."),
    ("a.yaml", "a: 1\nb: [1,\n  2\nc: 3\n", "from line 2"),
    ("a.toml", "[a]\nb = \n", "Invalid value at line 2."),
    ("a.toml", "[a]\n[a]\n", "at line 2."),
    ("tsconfig.json", '/* one\ntwo */ {\n"a": 1 "b": 2}', "at line 3."),
    ("package.json", '{\n// no comments here\n"a": 1}', "at line 2."),
]
VALID = [
    ("a.ts", "export type * as t from 'a';\nconst a = <const T,>(x: T) => <T>x satisfies T;\n"),
    ("a.ts", "@d export class A<in out T> { @e accessor x = 1; static { using y = f(); } }\n"),
    ("a.ts", "export @d class A {}\nimport b = require('b');\nexport { Elsewhere };\n"),
    ("a.ts", "import type { A } from 'a';\nimport { B } from 'b';\nconst A = 1;\ninterface B {}\n"),
    ("a.d.ts", "export const a: number;\nclass I {}\ndeclare global { interface I {} var I: 1; }\n"),
    ("a.js", "#!/usr/bin/env node\nimport a from './a.json' with { type: 'json' };\nawait <a {...b} />;\n"),
    ("a.js", "await a;\nb ??= /[\\p{L}--a]/v;\nfor await (const c of d) 1_0n;\n"),
    ("a.cjs", "if (a) return;\nwith (b) { var package = 010; }\n"),
    ("a.js", "// @flow\nexport type A = {| a: ?string |};\n"),
    ("a.js", "throw new Error('never run \0');\n"),
    ("a.js", "(" * 20_000 + "1" + ")" * 20_000),
    ("a.ts", '<?xml version="1.0"?>\n<TS version="2.1"></TS>\n'),
    ("a.yaml", "a: !Ref b\n---\n- !!python/object/apply:os.system [x]\n- &c {d: 1}\n- <<: *c\n...\n"),
    ("a.yaml", "a:\tb\t# c\n\t\nd: [http://e:1, {f: g}]\nh: |\n  \ti\n"),
    ("a.yaml", "{{- if .Values.a }}\nb: 1\n{{- end }}\n"),
    ("a.yml", "name: {{ project }}-docs\n"),
    ("a.toml", 'a = {\n  b = "\\e",\n}\n'),
    ("a.toml", "version = {{ version }}\n"),
    ("a.toml", "a = " + "[" * 5000 + "]" * 5000),
    ("tsconfig.base.json", '{\n  // a\n  "b": ["//c/*", ",]",], /* d */\n}\n'),
    (".vscode/settings.json", "// nothing yet\n"),
    ("a.json", "[" * 5000 + "]" * 5000),
    ("a.txt", "((("),
]


def short(value):
    return ascii(value[:24])


async def write(author, path, content):
    return (await author.call("fs_write", path=path, content=content)).content


@pytest.mark.parametrize(("path", "content", "problem"), BROKEN, ids=short)
async def test_a_file_that_does_not_parse_is_written_and_its_error_is_told(path, content, problem):
    fs = workspace({})
    result = (await Author(fs).commit("fs_write", path=path, content=content)).content
    assert result.startswith(f"Created {path}.\nWarning: {path} does not parse: ")
    assert problem in result
    assert await contents(fs) == {path: content.encode()}


@pytest.mark.parametrize(("path", "content"), VALID, ids=short)
async def test_there_is_no_warning_for_what_is_valid_or_cannot_be_judged(path, content):
    assert await write(Author(workspace({})), path, content) == f"Created {path}."


async def test_a_dialect_that_the_branch_has_is_let_be_and_the_models_own_error_is_not():
    author = Author(workspace({"a.yml": "a: 1\nb: @VERSION@\n", "b.js": "a(1);\n"}))

    async def edit(path, old, new):
        return (await author.call("fs_edit", path=path, old=old, new=new)).content

    assert "Warning" not in await edit("a.yml", "a: 1", "a: 1\nc: 2")
    assert "Warning" not in await edit("a.yml", "c: 2", "c: 3")
    assert "at line 2" in await edit("a.yml", "c: 3", "c: d: 3")
    assert "does not parse" in await edit("b.js", "1)", "1")
    assert "did not parse before either" in await edit("b.js", "1", "2")


async def test_a_parser_that_cannot_be_loaded_does_not_fail_the_write(monkeypatch):
    async def offline(wheel):
        raise Unreachable(f"Could not load {wheel}.")

    monkeypatch.setattr(syntax, "load_wheels", offline)
    assert await write(Author(workspace({})), "a.toml", "a = ") == "Created a.toml."
