"""What must hold for the runs in samples/sqlite-1-runs.sql and samples/indexeddb-1-runs.json.

Each sample is a whole store that a release of format 1 wrote: one workspace, and a run in each state of
`STATUSES`. A run has the goal "Tidy ID" and changes "one" to "one more" in ID.txt. Only documented API is
used here. The browser test sends this file into the tab, so it stands alone.
"""

import json

from tabloop import AgentLoop, Conflict, Tool
from tabloop.models import ScriptedModel

# Runs named "-at-end" commit with their answer, as do "committed" and "waiting". The rest wait for review.
STATUSES = {
    "committed": "done",
    "staged": "done",
    "conflict": "done",
    "conflict-at-end": "failed",
    "waiting": "waiting",
    # Killed after the commit was made, and before its event was stored.
    "landed": "done",
    "landed-at-end": "stopped",
    # Killed after the intent was stored, and before the commit was made.
    "unlanded": "done",
    "unlanded-at-end": "stopped",
}
DOCUMENTED_FIELDS = {
    "run_start": "goal model commit place resumed",
    "user_message": "text",
    "model_reply": "step model text thought calls usage cost seconds",
    "approval": "call name params decision reason",
    "tool_start": "id name params",
    "tool_result": "id name content is_error details seconds",
    "commit": "sha message branch repository url paths",
    "notice": "text kind",
    "run_end": "status answer reason error totals",
}
LINES = b"one\ntwo\nthree\nfour\nfive\n"
TIDIED = LINES.replace(b"one", b"one more")
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d49444154789c63f8cfc0f01f00050001ff89993d1d0000000049454e44ae426082"
)


async def check_run(id, stored):
    """Open the run, compare it with `stored`, the sample's events for it, and take it to its end."""
    agent = await AgentLoop.resume(id)
    expect(agent.status, STATUSES[id])
    expect_events(agent, stored)
    expect(len(agent.log), len(stored))
    go_on = {
        "committed": go_on_committed,
        "staged": go_on_staged,
        "conflict": go_on_conflict,
        "waiting": go_on_waiting,
        "landed": go_on_landed,
        "unlanded": go_on_unlanded,
    }[id.removesuffix("-at-end")]
    await agent.fs.refresh()
    await go_on(id, stored, agent.fs.head, await files(agent.fs))

    reopened = await AgentLoop.resume(id)
    expect_events(reopened, stored)
    expect([event.seq for event in reopened.log], list(range(len(reopened.log))))
    expect(await changes(reopened), {})


async def go_on_committed(id, stored, head, before):
    agent, model = await resume(id, "<final_answer>Nothing more.</final_answer>")
    expect(await changes(agent), {})
    expect(await agent.send("Anything else?"), "Nothing more.")
    expect(model.prompts[0].messages[0].text, "Tidy committed")
    expect((agent.fs.head, before["committed.txt"]), (head, ("100644", TIDIED)))
    [commit] = logged(agent, "commit")
    await agent.revert(commit["sha"])
    expect(await files(agent.fs), before | {"committed.txt": ("100644", LINES)})


async def go_on_staged(id, stored, head, before):
    # The run read read.txt, and then someone else changed its last line. This write must merge with that.
    write = {"tool": "fs_write", "params": {"path": "read.txt", "content": TIDIED.decode()}}
    agent, _ = await resume(id, f"<action>{json.dumps(write)}</action>", "<final_answer>Done.</final_answer>")
    moved = {"bin/run.sh": "moved"}
    expect(await changes(agent), {"dot.png": "added", "old.txt": "deleted", "staged.txt": "modified"} | moved)
    [image] = logged(agent, "tool_result")[-1]["details"]["images"]
    expect((image["path"], image["mime"]), ("dot.png", "image/png"))

    await agent.send("Tidy read.txt too")
    await agent.commit()
    after = {path: file for path, file in before.items() if path not in ("old.txt", "run.sh")} | {
        "staged.txt": ("100644", "é\r\none more time\r\n".encode()),
        "dot.png": ("100644", PNG),
        "bin/run.sh": ("100755", b"echo\n"),
        "read.txt": ("100644", TIDIED.replace(b"five", b"theirs")),
    }
    await expect_one_commit(agent, before, after)


async def go_on_conflict(id, stored, head, before):
    agent, path = await AgentLoop.resume(id), f"{id}.txt"
    expect(await changes(agent), {path: "modified"})
    # Format 1 kept a reported conflict only if the run logged something afterwards, as its end.
    if not id.endswith("-at-end"):
        try:
            await agent.commit()
        except Conflict as conflict:
            sides = [(file.base, file.ours, file.theirs) for file in conflict.files]
            expect(sides, [(LINES, TIDIED, LINES.replace(b"one", b"theirs"))])
        else:
            raise AssertionError("The commit overwrote the other side of the conflict")
    await agent.resolve(path, "settled\n")
    await agent.commit()
    await expect_one_commit(agent, before, before | {path: ("100644", b"settled\n")})


async def go_on_waiting(id, stored, head, before):
    asked, sent = [], []
    notify = Tool("notify", "Tell someone.", {"type": "object"}, sent.append, needs_approval=True)

    def approve(call):
        asked.append((call.name, call.params))
        return True

    agent, _ = await resume(id, "<final_answer>Done.</final_answer>", tools=[notify], approve=approve)
    expect(await changes(agent), {"waiting.txt": "modified"})
    expect(await agent.run(), "Done.")
    expect((asked, sent), ([("notify", {"text": "Tidied"})], [{"text": "Tidied"}]))
    await expect_one_commit(agent, before, before | {"waiting.txt": ("100644", TIDIED)})


async def go_on_landed(id, stored, head, before):
    agent, _ = await resume(id)
    if id.endswith("-at-end"):
        expect(await agent.run(), "Done.")
    else:
        expect(await changes(agent), {})
        await agent.commit()
    expect([commit["sha"] for commit in logged(agent, "commit")], [stored[-1]["data"]["intent"]["sha"]])
    expect(await files(agent.fs), before)
    expect((agent.fs.head, before[f"{id}.txt"]), (head, ("100644", TIDIED)))


async def go_on_unlanded(id, stored, head, before):
    agent, _ = await resume(id)
    expect(await changes(agent), {f"{id}.txt": "modified"})
    if id.endswith("-at-end"):
        expect(await agent.run(), "Done.")
    else:
        await agent.commit()
    await expect_one_commit(agent, before, before | {f"{id}.txt": ("100644", TIDIED)})


async def expect_one_commit(agent, before, after):
    """The run logged one commit. It is the head and holds every change: undoing it gives `before`."""
    expect(await files(agent.fs), after)
    expect([commit["sha"] for commit in logged(agent, "commit")], [agent.fs.head])
    await agent.revert(agent.fs.head)
    expect(await files(agent.fs), before)


def expect_events(agent, stored):
    """The log begins with the stored events, and each documented field has the value that it had."""

    def documented(event):
        data = {name: event["data"].get(name) for name in DOCUMENTED_FIELDS[event["type"]].split()}
        return [event[name] for name in ("run", "seq", "time", "type")], data

    for event, original in zip(agent.log[: len(stored)], stored, strict=True):
        expect(documented(event), documented(original))


def expect(actual, wanted):
    """An assertion that shows both sides in the tab too, where pytest does not rewrite it."""
    assert actual == wanted, f"{actual!r} is not {wanted!r}"


async def resume(id, *replies, **options):
    model = ScriptedModel(replies)
    return await AgentLoop.resume(id, model=model, **options), model


def logged(agent, type):
    return [event.data for event in agent.log if event.type == type]


async def changes(agent):
    return {change.path: change.status for change in await agent.changes()}


async def files(fs):
    """The mode and bytes of each file at the head."""
    await fs.refresh()
    entries = await fs.entries()
    return {path: (entries[path].mode, data) for path, data in (await fs.read_many(list(entries))).items()}
