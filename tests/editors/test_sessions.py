"""Starting, prompting, cancelling, resuming and ending sessions."""

import asyncio
import base64
import json
import os
import signal
import subprocess

import acp
import psutil
import pytest
from acp import schema

from tabloop.hosts.cpython import config_folder
from tests.cli.terminal import TABLOOP, tabloop
from tests.editors.editor import diffs, git, opened, output
from tests.mcp.sdk_server import PICTURE
from tests.standins.model import KEY, Cut, Fail, Hold, action, answer
from tests.support import HANG_SECONDS

LONG = " ".join(f"word{number}" for number in range(40))
SLEEP = action("shell", command="echo changed > a.txt; echo started; sleep 1000 & wait")
IMAGE = schema.ImageContentBlock(data=base64.b64encode(PICTURE.read_bytes()).decode(), mime_type="image/png")


def embedded(uri, **content):
    return schema.EmbeddedResourceContentBlock(resource={"uri": uri, **content})


async def asleep(editor):
    """Once the command is running: its processes."""
    await editor.until(lambda: editor.cards and "started\\n`" in output(editor.cards[-1]))
    return psutil.Process(editor.process.pid).children(recursive=True)


def alive(processes):
    return [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


async def test_a_missing_key_is_cured_without_a_restart(folder, model_server):
    model_server.script(answer("Hello"))
    file = config_folder() / ".env"
    async with opened(folder, {}) as editor:
        with pytest.raises(acp.RequestError, match="GEMINI_API_KEY") as refusal:
            await editor.new()
        assert refusal.value.code == -32000 and str(file) in str(refusal.value)

        def save(**changed):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(f"{k}={v}\n" for k, v in (model_server.environment() | changed).items()))

        save(TABLOOP_MODEL="nowhere:x")
        with pytest.raises(acp.RequestError, match="names no provider"):
            await editor.new()
        save(TABLOOP_API_KEY="a-mistaken-key-0123456789")
        await editor.agent.authenticate(editor.greeting.auth_methods[0].id)
        await editor.new()
        with pytest.raises(acp.RequestError, match="refused the key") as refusal:
            await editor.say("Hi")
        save()
        assert await editor.say("Again") == "end_turn"

    assert editor.text() == "Hello" and "a-mistaken-key" not in json.dumps(editor.messages)


@pytest.mark.parametrize("protocol", ["native", "tags"])
async def test_text_and_thoughts_stream_once_also_across_a_retry(start, model_server, protocol):
    reply = f"<thought>Let me see</thought>{answer(LONG)}"
    model_server.script(Cut(reply), reply, Cut(answer(LONG)), answer("Something else"))
    async with start("--protocol", protocol) as editor:
        await editor.new()
        await editor.say("Talk")
        assert editor.text() == LONG and len(editor.updates("agent_message_chunk")) > 2
        thought = editor.text("agent_thought_chunk")
        assert thought.count("Let me see") == 1 and "Trying again" in thought
        editor.messages.clear()
        await editor.say("Again")

    assert editor.text().endswith("It starts again:*\n\nSomething else")


async def test_a_killed_session_is_replayed_and_goes_on(start, folder, model_server):
    todos = [{"text": "Look", "status": "done"}, {"text": "Mend", "status": "in_progress"}]
    model_server.script(
        action("todo_write", items=todos) + action("fs_read", path="b.txt"),
        action("task", goal="Mend b"),
        action("fs_edit", path="b.txt", old="bee", new="B"),
        answer("Only for the parent"),
        answer("Mended"),
        hold := Hold(answer(LONG)),
        answer("Back"),
    )
    async with start("--price", "1,2") as live:
        session = await live.new()
        await live.say("Mend it", IMAGE)
        assert live.text() == "Mended" and live.updates("user_message_chunk") == []
        turn = asyncio.ensure_future(live.say("Second"))
        await asyncio.to_thread(hold.reached.wait, HANG_SECONDS)
        live.process.kill()
        await asyncio.gather(turn, live.process.wait(), return_exceptions=True)
    (folder / "b.txt").write_text("changed since\n")

    async with start("--price", "1,2") as editor:
        await editor.load(session)
        assert editor.cards == live.cards and diffs(editor.cards[-1]) == {"b.txt": ("bee\n", "B\n")}
        assert editor.text() == "Mended"
        said = [each["content"] for each in editor.updates("user_message_chunk")]
        assert [each.get("text", each["type"]) for each in said] == ["Mend it", "image", "Second"]
        [plan] = editor.updates("plan")
        assert [(e["content"], e["status"]) for e in plan["entries"]] == [
            ("Look", "completed"),
            ("Mend", "in_progress"),
        ]
        usage = editor.updates("usage_update")[-1]
        assert 0 < usage["used"] < usage["size"] and usage["cost"] == live.updates("usage_update")[-1]["cost"]
        assert usage["cost"]["amount"] > 0
        await editor.say("Third")

    assert editor.text() == "MendedBack" and "Mend it" in model_server.requests[-1].text


async def test_sessions_are_listed_resumed_forked_closed_and_deleted(start, folder, model_server, tmp_path):
    model_server.respond = lambda request: answer(f"Heard {request.last}")
    async with start() as editor:
        agent, cwd, first = editor.agent, str(folder), await editor.new()
        await editor.say("alpha")
        fork = (await agent.fork_session(first, cwd)).session_id
        await editor.say("beta", session=fork)
        assert "alpha" in model_server.requests[-1].text

        await agent.close_session(first)
        with pytest.raises(acp.RequestError, match="not open"):
            await editor.say("gamma")
        with pytest.raises(acp.RequestError, match="its own project"):
            await agent.load_session(str(tmp_path), first, [])
        editor.messages.clear()
        await agent.resume_session(first, cwd)
        await editor.say("gamma")
        assert editor.text() == "Heard gamma" and "beta" not in model_server.requests[-1].text

        listed = (await agent.list_sessions(cwd)).sessions
        assert [(e.session_id, e.cwd, e.title) for e in listed] == [
            (first, cwd, "alpha"),
            (fork, cwd, "alpha"),
        ]
        assert (await agent.list_sessions(str(tmp_path))).sessions == []
        await agent.delete_session(fork)
        assert [each.session_id for each in (await agent.list_sessions()).sessions] == [first]
        with pytest.raises(acp.RequestError, match="no run") as missing:
            await editor.load(fork)
        assert missing.value.code == -32002
        with pytest.raises(acp.RequestError, match="absolute"):
            await agent.new_session(".", mcp_servers=[])


async def test_two_sessions_work_at_once(start, folder, model_server):
    model_server.script(hold := Hold(action("fs_edit", path="a.txt", old="one", new="1")))
    async with start("--allow", "write_files") as editor:
        slow, quick = await editor.new(), await editor.new()
        turn = asyncio.ensure_future(editor.say("Slow", session=slow))
        await asyncio.to_thread(hold.reached.wait, HANG_SECONDS)
        model_server.script(
            action("fs_edit", path="a.txt", old="five", new="5"), answer("Quick"), answer("Slow")
        )
        await editor.say("Quick")
        hold.release.set()
        await turn

    assert (editor.text(session=slow), editor.text(session=quick)) == ("Slow", "Quick")
    assert (folder / "a.txt").read_text() == "1\ntwo\nthree\nfour\n5\n" and editor.questions == []


async def test_cancelling_ends_any_wait_and_the_session_goes_on(start, folder, model_server):
    async with start() as editor:
        session = await editor.new()

        async def cancel(turn):
            await editor.agent.cancel(session)
            assert await turn == "cancelled"
            assert all(card["status"] == "failed" for card in editor.cards)

        model_server.script(Hold(answer(LONG)))
        turn = asyncio.ensure_future(editor.say("While it talks"))
        await editor.until(editor.text)
        await cancel(turn)
        assert LONG.startswith(editor.text())

        model_server.script(SLEEP)
        turn = asyncio.ensure_future(editor.say("While a command runs"))
        children = await asleep(editor)
        await cancel(turn)
        assert children and not alive(children)

        for reply in (SLEEP, action("fs_delete", path="a.txt")):
            model_server.script(reply, reply)
            editor.choose = lambda _: None
            assert await editor.say("The question is cancelled") == "cancelled"
            editor.choose = lambda _: asyncio.Event().wait()
            editor.questions.clear()
            turn = asyncio.ensure_future(editor.say("The question is never answered"))
            await editor.until(lambda: editor.questions)
            await cancel(turn)

        model_server.script(answer("Still here"))
        await editor.agent.cancel(session)
        assert await editor.say("Go on") == "end_turn"

    assert editor.text().endswith("Still here") and git(folder, "status", "--porcelain") == ""


async def test_a_cancel_right_behind_the_first_prompt_is_heard(start, model_server):
    model_server.respond = lambda request: answer("Hello") if "Second" in request.last else Hold(answer(LONG))
    async with start() as editor:
        session = await editor.new()
        assert await asyncio.gather(editor.say("First"), editor.agent.cancel(session)) == ["cancelled", None]
        assert await editor.say("Second") == "end_turn"


@pytest.mark.parametrize("how", ["stdin", "signal"])
async def test_leaving_ends_a_running_command(start, model_server, how):
    model_server.script(SLEEP)
    async with start("--allow", "shell") as editor:
        await editor.new()
        turn = asyncio.ensure_future(editor.say("Sleep"))
        children = await asleep(editor)
        if how == "signal":
            editor.process.send_signal(signal.SIGTERM)
            assert await editor.process.wait() == 0
    await asyncio.gather(turn, return_exceptions=True)

    assert children and not alive(children)
    assert "stopped" in tabloop("runs").stdout


async def test_limits_and_failures_say_what_to_do(start, model_server):
    look = action("fs_list")
    async with start("--max-steps", "1", "--max-cost", "1", "--price", "0,1000") as editor:
        await editor.new()
        model_server.script(look, Fail(400, f"No {KEY} today"), answer("long " * 2000))
        assert await editor.say("Steps") == "max_turn_requests"
        assert "Send a message to go on" in editor.text()
        with pytest.raises(acp.RequestError, match=r"No \[hidden key\] today"):
            await editor.say("Failure")
        assert await editor.say("Spend") == "end_turn"
        assert await editor.say("Cost") == "max_turn_requests"
        assert "Raise --max-cost" in editor.text()

        await editor.new()
        model_server.respond = lambda _: Fail(400, "This model's maximum context length is 4096 tokens.")
        assert await editor.say("Too long") == "max_tokens"


async def test_a_prompt_brings_pictures_selections_and_links(start, folder, model_server):
    model_server.script(answer())
    async with start() as editor:
        await editor.new()
        with pytest.raises(acp.RequestError, match="audio"):
            await editor.say(schema.AudioContentBlock(data="AAAA", mime_type="audio/wav"))
        with pytest.raises(acp.RequestError, match="neither text nor a picture"):
            await editor.say(embedded("file:///x.bin", blob="AAAA"))
        await editor.say(
            "Compare",
            embedded(f"{(folder / 'a.txt').as_uri()}#L2:3", text="not saved"),
            "with",
            schema.ResourceContentBlock(name="b.txt", uri=(folder / "b.txt").as_uri()),
            schema.ResourceContentBlock(name="spec", uri="https://example.com/spec"),
            embedded("zed:///agent/untitled-buffer", text=""),
            IMAGE,
        )

    [request] = model_server.requests
    assert "Compare `a.txt:2-3` with @b.txt [spec](https://example.com/spec)" in request.last
    assert "not saved" in request.last and "bee" in request.last and len(request.images) == 1


async def test_commands_and_skills_are_offered_and_kept_current(start, folder, model_server):
    def write(path, text):
        (file := folder / ".claude" / path).parent.mkdir(parents=True)
        file.write_text(text)

    def offered():
        lists = editor.updates("available_commands_update")
        return {each["name"]: each for each in lists[-1]["availableCommands"]} if lists else {}

    write(
        "commands/greet.md", "---\ndescription: Greet someone\nargument-hint: [name]\n---\nWave at $ARGUMENTS"
    )
    write("skills/inner/SKILL.md", "---\ndescription: For the model\nuser-invocable: false\n---\nHush")
    model_server.script(answer())
    async with start() as editor:
        await editor.new()
        await editor.until(offered)
        assert "sessionId" in editor.messages[1]["result"], "An update came before the session's id"
        assert offered().keys() == {"plan", "compact", "review", "greet"}
        assert offered()["greet"] == {
            "name": "greet",
            "description": "Greet someone",
            "input": {"hint": "[name]"},
        }
        write("skills/tidy/SKILL.md", "---\ndescription: Tidy up\n---\nTidy")
        await editor.say("/greet Ada")
        await editor.until(lambda: "tidy" in offered())
        assert await editor.say("/plan") == "end_turn"

    assert [request.last for request in model_server.requests] == ["Wave at Ada"]
    assert editor.updates("current_mode_update")[0]["currentModeId"] == "plan"


async def test_the_agent_asks_only_an_editor_that_has_forms(start, model_server):
    question = action("ask_user", question="Which?", options=["Red", "Blue"])
    model_server.script(answer(), question, question, question, answer())
    async with start() as editor:
        await editor.new()
        await editor.say("Paint")
    assert "ask_user" not in model_server.requests[0].tools

    forms = schema.ElicitationCapabilities(form=schema.ElicitationFormCapabilities())
    async with start(can=schema.ClientCapabilities(elicitation=forms)) as editor:
        editor.form_replies = [
            schema.AcceptElicitationResponse(content={"choice": "Blue"}),
            schema.AcceptElicitationResponse(content={"answer": "Green"}),
            schema.DeclineElicitationResponse(),
        ]
        await editor.new()
        await editor.say("Paint")

    chosen, typed, declined = model_server.requests[-1].results
    assert chosen.endswith("Blue") and typed.endswith("Green") and "no answer" in declined
    assert editor.forms[0][0] == "Which?" and editor.forms[0][1].properties["choice"].enum == ["Red", "Blue"]


def test_without_pipes_it_says_how_it_is_used():
    assert "Have the editor start it" in tabloop("acp", status=1).stderr


def test_stdout_holds_only_the_protocol_whatever_comes_in():
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 99}}
    lines = ["not JSON", json.dumps(hello | {"id": 0, "method": "unknown"}), json.dumps(hello)]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([*TABLOOP, "acp"], text=True, env=os.environ, **pipes) as process:
        print(*lines, sep="\n", file=process.stdin, flush=True)
        replies = {(reply := json.loads(process.stdout.readline()))["id"]: reply for _ in lines}
        assert process.communicate(timeout=HANG_SECONDS)[0] == ""

    assert (replies[None]["error"]["code"], replies[0]["error"]["code"]) == (-32700, -32601)
    assert replies[1]["result"]["protocolVersion"] == 1 and process.returncode == 0
