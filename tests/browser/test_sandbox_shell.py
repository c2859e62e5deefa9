"""The tab's shell, and the life of the sandbox that it runs in."""

import subprocess
from hashlib import md5

from playwright.sync_api import expect

from tests.chromium import python
from tests.sandbox import Box, use_mirror

FILES = {
    "notes/a b.txt": "héllo wörld\nsecond line\n",
    "src/x.py": "def f():\n    return 1\n",
    "src/deep/y.py": "import x\nx.f()\n",
    "data.json": '{"items": [{"n": 1}, {"n": 2}]}',
    "latin.txt": b"Jos\xe9\n",
    "tool.sh": '#!/usr/bin/env bash\nset -e\necho "$# $1"; cat\nexit 4\n',
}

# Each must print what real Bash and the GNU tools print.
SCRIPTS = [
    "grep -rn 'f()' src | sort; grep -rl --include='*.py' import src; grep -c x data.json || echo none",
    "grep -rniE 'WöRLD|retu+rn|colou?r' src notes | sort; grep -r 'secondx* line' notes",
    "grep -rc f src | sort; grep -rv . src || echo $?",
    "grep -rl -e nothing -e 'x\\.f' src; grep -rL import src; grep -r -A1 -h 'def f' src",
    r"sed 's|f|\\.\\n&\n|' src/x.py",
    """run() { "$@"; }; run printf '%s|' 'a b' c; run run echo d""",
    "cp latin.txt /tmp/l$$; sed -i s/J/j/ /tmp/l$$; base64 /tmp/l$$; rm /tmp/l$$",
    "find . -name '*.py' | sort | xargs wc -l | awk '{print $1, $2}'",
    "sed -n 1p 'notes/a b.txt' | tr a-z A-Z; cut -d' ' -f2 notes/*.txt; head -c 3 latin.txt; echo",
    "cat latin.txt >/dev/null; cat latin.txt | sh -c cat | base64",
    "cat <<'EOF' | sh\n  echo \"it's $((6 * 7))\"\nEOF",
    "echo piped | ./tool.sh 'one arg' two; echo $?",
    "export A=1; B=2; C=3 env D=4 sh -c 'echo $A.$B.$C.$D'; echo x | xargs sh -c 'echo $A $0'",
    "for n in 1 2; do echo $n; echo e$n >&2; done; (cd src && ls)",
    "v=$(sh -c 'echo é; echo no >&2' 2>/dev/null); echo $v",
    "sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1 | cat; set -o pipefail; sh -c 'exit 5' | cat; echo $?",
    "f() { sh -c 'echo in'; }; f >/dev/null; [ \"$(f)\" = in ] && echo captured; { f; f; } | wc -l",
    "diff <(printf 'a\\nb\\n') <(printf 'a\\nc\\n'); bash -ec 'false; echo not reached'; echo $?",
    "yes | head -2; cmp -s data.json tool.sh; echo $?",
    "timeout 0.5 sh -c 'while :; do :; done'; echo $?",
]


def test_scripts_print_what_real_bash_prints(sandbox, tmp_path):
    for path, content in FILES.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    (tmp_path / "tool.sh").chmod(0o755)
    box = sandbox(FILES, executable=["tool.sh"])
    for script in SCRIPTS:
        real = subprocess.run(
            ["bash", "-c", script], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        assert box.shell(script).text == real.stdout.decode().rstrip(), script
    assert box.shell("jq '[.items[].n] | add' data.json").text == "3"
    assert box.changes() == {}


def test_a_redirection_that_fails_does_not_end_the_script(sandbox):
    result = sandbox({"a": ""}).shell("echo x >no/such/file; echo $?; echo x >a/b || echo failed")
    assert [line for line in result.text.splitlines() if not line.startswith("bash: ")] == ["1", "failed"]


def test_bytes_that_are_not_text_pass_through_unchanged(sandbox):
    box = sandbox({"in.bin": bytes(range(256))})
    result = box.shell("cat in.bin | sh -c cat >a; cp a b; cat a >>b; md5sum <a; wc -c <b")
    assert result.text.split()[:3] == [md5(bytes(range(256))).hexdigest(), "-", "512"]


def test_a_command_that_cannot_exist_says_what_to_do(sandbox):
    box = sandbox({"a": ""})
    cargo, curl = box.shell("cargo test"), box.shell("curl -s http://127.0.0.1:1/")
    assert cargo.failed and "cargo is not available in the sandbox" in cargo.text and "untested" in cargo.text
    assert "web_fetch" in curl.text
    assert "in the sandbox" in box.shell(r"sed -i 's/.*/\U&/' a").text
    assert box.shell("command -v cargo || echo absent").text == "absent"


def test_stop_ends_an_endless_loop_and_a_follow_up_has_the_same_sandbox(sandbox, shared_page):
    box = sandbox({"a": "1\n"})
    box.shell("echo kept >/tmp/x")
    loop = "echo 2 >a; sh -c 'echo looping; while :; do :; done'"
    box.evaluate(
        f"run.begin('shell', dict(command={loop!r}))\nawait run.until_streamed('looping')\nawait run.stop()"
    )
    box.evaluate("run.follow_up()")
    assert box.shell("cat a /tmp/x").text == "1\nkept"
    assert box.changes() == {}

    box.evaluate("await run.stop()")
    other = sandbox({"b": ""})
    assert other.shell("ls . /tmp | grep -c '^[abx]$'").text == "1"
    other.evaluate("await run.stop()")
    expect(shared_page.locator("iframe")).to_have_count(1)


def test_a_crash_of_the_whole_frame_loses_only_the_call(app):
    page = app.console()
    box = Box(page, {"a": "1\n"})
    box.shell("echo 2 >a")
    python(page, "from tabloop.hosts.browser import sandbox\nanswer_seconds = sandbox.ANSWER_SECONDS")
    box.evaluate("run.begin('shell', dict(command='echo 3 >a; sh -c \"echo up\"; sleep 999'))")
    box.evaluate("await run.until_streamed('up')")
    page.evaluate("document.querySelector('iframe').remove()")
    python(page, "sandbox.ANSWER_SECONDS = 0.1")
    assert "The sandbox crashed" in box.evaluate("(await run.results.get())['content']")
    python(page, "sandbox.ANSWER_SECONDS = answer_seconds")
    assert box.shell("cat a").text == "2"


def test_only_differences_are_sent(app):
    page = app.console()
    box = Box(page, {f"f{n}": "same" for n in range(50)})
    box.shell("true")
    python(
        page,
        """from tabloop.hosts.browser.sandbox import FrameSandbox
sent, update = [], FrameSandbox.update
FrameSandbox.update = lambda self, new, gone: sent.append([*new, *gone]) or update(self, new, gone)
""",
    )
    box.call("fs_write", path="new", content="x")
    box.shell("true")
    box.shell("true")
    assert python(page, "sent") == [["new"], []]


def test_one_question_for_a_repository_lasts_across_runs_and_downloads_are_kept(app, mirror):
    page = app.console()
    use_mirror(page, mirror.setting)
    python(page, "from tabloop.hosts import current_host")
    files = {"package.json": '{"dependencies": {"is-number": "7.0.0"}}', "requirements.txt": "six==1.17.0"}
    both = (
        "npm install >/dev/null; node -p 'require(\"is-number\")(1)'; python -c 'import six; print(six.PY3)'"
    )

    mirror.asked.clear()
    refused = Box(page, files, refuse=["install_packages"], store="current_host().store")
    assert "denied" in refused.shell(both).text.lower() and refused.shell(both).failed
    assert (len(refused.questions), mirror.asked) == (1, [])

    for questions in (1, 0):
        mirror.asked.clear()
        box = Box(page, files, store="current_host().store")
        assert box.shell(both).text.split()[-2:] == ["true", "True"]
        assert len(box.questions) == questions
        assert any(path.endswith((".tgz", ".whl")) for path in mirror.asked) == bool(questions)
