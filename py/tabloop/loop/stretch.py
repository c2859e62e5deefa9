"""What happens around the steps: from taking the run's lock and `run_start`, to committing and `run_end`."""

import asyncio
import inspect
from collections.abc import Sequence
from contextlib import AsyncExitStack
from datetime import date
from typing import Any

from tabloop.errors import StorageError, TabloopError, Transient
from tabloop.hosts import current_host
from tabloop.hosts.retry import on_retry
from tabloop.hosts.secrets import destinations
from tabloop.loop.actions import interrupt
from tabloop.loop.commits import Committer
from tabloop.loop.drive import STOPPED_ANSWER, Drive
from tabloop.loop.log import RunLog
from tabloop.loop.prompt import system_prompt
from tabloop.loop.run import Options, Run
from tabloop.loop.steps import Ending, pursue
from tabloop.tools.base import Tool


class Stretch:
    def __init__(self, options: Options, log: RunLog, committer: Committer | None) -> None:
        self.options, self.log, self.committer = options, log, committer
        self.model = options.model
        self.today = date.today().isoformat()
        self.tools: dict[str, Tool] = {}
        self.begun = False

    async def run(self, drive: Drive) -> str:
        async with self.log.held(), AsyncExitStack() as stack:
            answer = self.log.state.conversations[None].answer
            if self.log.state.status == "done" and answer is not None and not drive.messages:
                if self.committer:
                    await self.committer.tie_loose_ends()
                if not drive.messages:  # One may have come meanwhile.
                    drive.end()
                    return answer
            try:
                ending = await self._work(await self._prepare(drive, stack))
            except asyncio.CancelledError:
                ending = Ending("stopped", STOPPED_ANSWER)
                if self.begun:
                    interrupt(self.log, self.tools, unstarted_too=False)
            except Exception as error:
                await self._end(drive, Ending("failed"), error)
                raise
            await self._end(drive, ending)
            return ending.answer or ""

    async def _prepare(self, drive: Drive, stack: AsyncExitStack) -> Run:
        on_retry.set(self._announce_retry)
        if self.committer:
            await self._open_repository(self.committer, stack)
        fs = self.committer.fs if self.committer else None
        await self._offer(self.options._tools_for(fs))
        if "system" in self.log.state.setup:
            self._begin(drive)
        else:
            self._begin(drive, system=await system_prompt(self.options, fs, self.tools, self.today))
        await self.log.save()
        await drive.pace()
        for toolbox in self.options._toolboxes():
            await self._offer(await stack.enter_async_context(toolbox(self._warn)))
        system = self.log.state.setup["system"]
        return Run(self.log, self.options, system, self.tools, drive, self._after_write)

    async def _work(self, run: Run) -> Ending:
        await self._after_write()  # A crash may have come between a write and its commit.
        while True:
            ending = await pursue(run)
            if ending.status != "done":
                return ending
            if self.committer and self.options.commit_mode != "review":
                await self.committer.commit()
            if run.conversation.answer is not None:  # Or else a message came in during the commit.
                return ending

    async def _offer(self, tools: Sequence[Tool]) -> None:
        for tool in tools:
            wanted = self.options.offer is None or self.options.offer(tool)
            if await wanted if inspect.isawaitable(wanted) else wanted:
                self.tools[tool.name] = tool

    async def _open_repository(self, committer: Committer, stack: AsyncExitStack) -> None:
        home = committer.home
        await home.refresh()
        await committer.require_own_place()
        await committer.tie_loose_ends()
        stage = await committer.stage()
        stack.enter_context(home._staging(stage))  # The user's own tools hold this one.
        if committer.fs is not home:
            await committer.fs.refresh()
            stack.enter_context(committer.fs._staging(stage))

    def _begin(self, drive: Drive, **first_time: str) -> None:
        options, before = self.options, dict(self.log.state.setup)
        place = self.committer.home.location if self.committer else None
        start = {
            "goal": options.goal,
            "resumed": bool(before),
            "date": self.today,
            "kind": options._kind,
            "model": self.model.name,
            "model_settings": self.model.settings,
            "keys_sent": destinations(current_host().environment),
            "commit": options.commit_mode,
            "place": before["place"] if "system" in before else place,
            "max_iterations": options.max_iterations,
            "max_cost": options.max_cost,
            "for_issue": bool(before.get("for_issue") or (self.committer and self.committer.for_issue)),
        }
        self.log.add("run_start", start | first_time)
        self.begun = True
        if before.get("date", self.today) != self.today:
            self.log.notice("info", f"Resumed on {self.today}.", for_model=f"Today is {self.today}.")
        messages, drive.messages = drive.messages or [], None
        if messages:  # The user has moved on from whatever the model had asked for.
            interrupt(self.log, self.tools, unstarted_too=True)
        for text in messages if before else [options.goal, *messages]:
            self.log.add("user_message", {"text": text})

    async def _after_write(self) -> None:
        if self.committer and self.options.commit_mode == "each":
            await self.committer.commit()

    async def _end(self, drive: Drive, ending: Ending, error: Exception | None = None) -> None:
        drive.end()
        if not self.begun:  # What the user typed is kept even if the repository never opened.
            self._begin(drive)
        totals = self.log.state.totals.as_json()
        self.log.add(
            "run_end", {**vars(ending), "error": _describe(error) if error else None, "totals": totals}
        )
        try:
            await self.log.save()
        except StorageError:
            self.log.announce(self.log.events[-1])  # The screen must hear of an end that cannot be stored.
            raise

    async def _announce_retry(self, error: Transient, seconds: float) -> None:
        text = f"{error} Trying again in {seconds:.0f} s."
        if self.begun:
            self.log.notice("retry", text, seconds=seconds)
            await self.log.save()
        else:
            self.log.show("notice", {"kind": "retry", "text": text, "seconds": seconds})

    async def _warn(self, text: str) -> None:
        self.log.notice("warning", text)
        await self.log.save()


def _describe(error: Exception) -> dict[str, Any]:
    if isinstance(error, TabloopError):
        return {"kind": error.kind, "message": str(error), "details": error.details()}
    return {"kind": "bug", "message": f"{type(error).__name__}: {error}", "details": {}}
