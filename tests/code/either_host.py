"""What holds in the tab's sandbox and in a child process alike. Each supplies a `play` fixture."""

from tabloop.tools.base import MAX_RESULT_CHARS
from tests.clock import HELD_SECONDS
from tests.pictures import DOT


def run_python(code):
    return ["run_python", {"code": code}]


def run_tests(**params):
    return ["run_tests", params]


def shell(command, **params):
    return ["shell", {"command": command, **params}]


class OnEitherHost:
    def test_tests_see_each_edit_in_a_src_layout(self, play):
        files = {
            "pyproject.toml": '[project]\nname = "my-calc"\ndynamic = ["version"]\n',
            "src/calc/__init__.py": "def add(a, b):\n    return a - b\n",
            "tests/test_calc.py": "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n",
            "tests/test_other.py": "from importlib.metadata import *\ndef test(): version('my-calc')\n",
        }
        # The same size within the same second, which is what fools a bytecode cache.
        fix = ["fs_edit", {"path": "src/calc/__init__.py", "old": "a - b", "new": "a + b"}]
        run = play(files, [run_tests(), fix, run_tests(args="-k 'add or nothing'")])
        before, _, after = run["results"]
        assert "assert -1 == 5" in before and "1 failed, 1 passed" in before and "Exit status 1." in before
        assert "1 passed, 1 deselected" in after and "Exit status" not in after
        assert run["changes"] == {"src/calc/__init__.py": "modified"}

    def test_what_the_code_writes_and_deletes_is_staged_with_its_modes(self, play):
        files = {
            "run.sh": "echo 1\n",
            "same.sh": "echo\n",
            "old.txt": "x",
            "thing": "a file",
            "crlf.txt": "a\r\n",
        }
        code = f"""
import os, pathlib
pathlib.Path("run.sh").write_text("echo 2\\n")
os.remove("old.txt")
os.remove("thing")
os.makedirs("thing/é 日本")
pathlib.Path("thing/é 日本/tool").write_text("new\\n")
os.chmod("thing/é 日本/tool", 0o755)
pathlib.Path("plot.png").write_bytes({DOT!r})
for cache in ("__pycache__", ".pytest_cache", ".git"):
    os.mkdir(cache)
    pathlib.Path(cache, "x").touch()
"""
        run = play(files, [run_python(code)], executable=["run.sh", "same.sh"])
        assert run["changes"] == {
            "run.sh": "modified",
            "old.txt": "deleted",
            "thing": "deleted",
            "thing/é 日本/tool": "added",
            "plot.png": "added",
        }
        assert "new file mode 100755" in run["patch"] and "old mode" not in run["patch"]
        assert run["images"] == [["plot.png", "image/png", DOT.hex()]]

    def test_a_script_prints_its_last_value_or_its_own_traceback(self, play):
        scripts = [
            "import asyncio, helper\nleft_over = 1\nprint('é', __name__)\nasyncio.run(helper.answer())",
            "print('before')\nleft_over",
            "def broken(:",
            "import sys\nprint(end='no newline')\nsys.exit(3)",
        ]
        run = play({"helper.py": "async def answer():\n    return 42\n"}, list(map(run_python, scripts)))
        value, raised, syntax, exited = run["results"]
        assert value == "é __main__\n42"
        assert raised.startswith('before\nTraceback (most recent call last):\n  File "<run_python>", line 2')
        assert "NameError" in raised
        assert "SyntaxError" in syntax and "guest" not in syntax
        assert exited == "no newline\nExit status 3."
        assert run["failed"] == [False, True, True, True]

    def test_an_endless_loop_ends_at_the_time_limit_and_the_next_call_works(self, play):
        endless = "open('half.txt', 'w').close()\nprint('so far')\nwhile True: pass"
        calls = [run_python(endless), run_python("1 + 1")]
        run = play({"a": ""}, calls, seconds=HELD_SECONDS, time_up_at="so far")
        assert run["results"][0].startswith(f"Error: Stopped at the time limit of {HELD_SECONDS} seconds")
        assert "so far" in run["results"][0]
        assert (run["results"][1], run["changes"]) == ("2", {})

    def test_a_flood_keeps_the_first_failure_and_the_summary(self, play):
        test = "def test_first():\n    assert 1 == 2\n"
        test += "def test_loud():\n    print('noise\\n' * 500_000)\n    1 / 0\n"
        [result] = play({"test_a.py": test}, [run_tests()])["results"]
        assert len(result) < MAX_RESULT_CHARS
        for part in ("assert 1 == 2", "[2,97", "FAILED test_a.py::test_loud - ZeroDivisionError", "2 failed"):
            assert part in result

    def test_changes_that_cannot_all_be_kept_are_named_and_none_is_kept(self, play):
        rest = "import os\nos.remove('a')\nopen('small.txt', 'w').write('x')\n"
        calls = [
            rest + "open('huge.bin', 'wb').truncate(50_000_001)",
            rest + "os.symlink('small.txt', 'link')",
        ]
        run = play({"a": ""}, list(map(run_python, calls)))
        for result, name in zip(run["results"], ("huge.bin", "link"), strict=True):
            assert f"None of the code's changes to files were kept. {name} cannot be brought back" in result
        assert (run["changes"], run["failed"]) == ({}, [True, True])

    def test_moves_are_kept_and_new_ignored_files_and_secrets_are_left_out(self, play):
        files = {".gitignore": "*.log\nbuild/\n", "a.js": "a", ".env": "KEY=1", ".env.example": "KEY="}
        code = (
            "import os\nprint(sorted(os.listdir()))\nos.mkdir('node_modules'), os.mkdir('build')\n"
            "os.rename('a.js', 'node_modules/a.js')\n"
            "for name in ('x.log', 'build/out', 'kept'): open(name, 'w').write(name)"
        )
        run = play(files, [run_python(code)])
        assert run["changes"] == {"node_modules/a.js": "moved", "kept": "added"}
        assert run["results"][0].startswith("['.env.example', '.gitignore', 'a.js']")
        assert "Not staged, since .gitignore lists them: build/out, x.log" in run["results"][0]

    def test_commands_share_files_and_see_every_edit(self, play):
        files = {".gitignore": "dist/\n", "a.txt": "one\n", "old/only.txt": "x"}
        run = play(
            files,
            [
                shell('mkdir dist; cp a.txt dist/; echo é >"${TMPDIR:-/tmp}/note"; cd old; X=1'),
                ["fs_edit", {"path": "a.txt", "old": "one", "new": "two"}],
                ["fs_delete", {"path": "old/only.txt"}],
                shell(
                    'cat a.txt dist/a.txt "${TMPDIR:-/tmp}/note"; echo "[$X]"; ls; sed -i s/two/six/ a.txt'
                ),
                shell("echo ten >a.txt; printf '\\033[32mout\\033[0m\\n'; echo err >&2; echo again; exit 3"),
            ],
        )
        first, _, _, second, third = run["results"]
        assert first == "Not staged, since .gitignore lists them: dist/a.txt"
        assert second == "two\none\né\n[]\na.txt\ndist\nWrote: a.txt"
        assert third == "out\nerr\nagain\nExit status 3.\nWrote: a.txt"
        assert run["changes"] == {"a.txt": "modified", "old/only.txt": "deleted"} and "+ten" in run["patch"]

    def test_what_was_not_kept_is_gone_from_the_next_call(self, play):
        half = 'echo half >a; echo new >b; rm c; echo kept >"${TMPDIR:-/tmp}/x"; echo so far; sleep 999'
        calls = [shell(half, timeout=HELD_SECONDS), shell("echo 3 >a; rm c; ln -s a link")]
        calls.append(shell('cat a c "${TMPDIR:-/tmp}/x"; ls'))
        run = play({"a": "1\n", "c": "2\n"}, calls, time_up_at="so far")
        assert "time limit" in run["results"][0] and "link cannot be brought back" in run["results"][1]
        assert (run["results"][2], run["changes"]) == ("1\n2\nkept\na\nc", {})

    def test_a_file_that_is_ignored_no_longer_is_staged(self, play):
        unignore = ["fs_edit", {"path": ".gitignore", "old": "a.gen\n", "new": ""}]
        calls = [shell("touch a.gen b.gen c.gen"), unignore, shell("ls"), shell("sed -i /b.gen/d .gitignore")]
        run = play({".gitignore": "a.gen\nb.gen\nc.gen\n"}, calls)
        assert run["results"][2] == "a.gen\nb.gen\nc.gen\nWrote: a.gen"
        assert run["changes"] == {".gitignore": "modified", "a.gen": "added", "b.gen": "added"}

    def test_a_file_of_secrets_that_a_command_wrote_stays_in_sight(self, play):
        calls = [shell("echo a=1 >.npmrc"), shell("echo b=2 >>.npmrc"), shell("cat .npmrc; rm .npmrc")]
        run = play({"a": ""}, calls)
        assert (run["results"][2], run["changes"]) == ("a=1\nb=2\nDeleted: .npmrc", {})

    def test_moves_have_no_limit(self, play):
        files = {f"old/{n}": str(n % 3) for n in range(2001)} | {"big": 50_000_001, "c": "copy"}
        run = play(files, [shell("mv old new; mv big big.1; cp c d; rm c")])
        assert run["failed"] == [False]
        assert run["changes"] == dict.fromkeys([*(f"new/{n}" for n in range(2001)), "big.1", "d"], "moved")

    def test_given_files_are_followed_into_caches(self, play):
        files = {
            "a": "a",
            "b": "b",
            "gone": "",
            "web/node_modules/edited": "1",
            "web/node_modules/x.pyc": "2",
        }
        command = (
            "mkdir node_modules .venv; echo 1 >node_modules/junk; touch .venv/empty; mv a b node_modules; "
            "echo more >>node_modules/b; cd web/node_modules; echo 3 | tee edited >added; rm x.pyc ../../gone"
        )
        changes = play(files, [shell(command)])["changes"]
        assert {path for path, status in changes.items() if status != "deleted"} == {
            *("node_modules/a", "node_modules/b", "web/node_modules/added", "web/node_modules/edited")
        }
        assert changes["gone"] == changes["web/node_modules/x.pyc"] == "deleted"

    def test_ignored_files_do_not_count_against_the_limits(self, play):
        many = "mkdir build; for n in $(seq 2001); do : >build/$n.o; done; ln -s z build/link.o; echo z >z"
        run = play({".gitignore": "*.o\n"}, [shell(many), shell("mv build more; : >.gitignore")])
        assert (run["failed"], run["changes"]) == ([False, True], {"z": "added"})

    def test_a_timeout_that_makes_no_sense_is_refused(self, play):
        [result] = play({"a": ""}, [shell("touch b", timeout=120_000)])["results"]
        assert result == "Error: timeout is in seconds, and can be 3600 at most."
