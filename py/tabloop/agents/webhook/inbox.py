"""Deliveries that have been acknowledged. Each stays in the store until its work has ended."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from tabloop.agents.webhook.deliveries import Subject, Trigger
from tabloop.agents.webhook.reviews import review_if_asked
from tabloop.agents.workflow import Workflow
from tabloop.errors import TabloopError, Transient, Unreachable
from tabloop.forges.refusals import BadToken, RateLimited
from tabloop.hosts.secrets import redact
from tabloop.hosts.store import Store, decode_record, encode_record

RETRY_SECONDS = (5, 30, 120, 300, 600, 1800, 3600)
REMEMBER_SECONDS = 30 * 86400

_WORTH_RETRYING = ("claimed", Transient.kind, Unreachable.kind, RateLimited.kind)
_BAD_TOKEN = "bad_token"

log = logging.getLogger("tabloop.webhook")


class Inbox:
    """A durable queue of deliveries, with one worker for each issue and retries of passing failures."""

    def __init__(
        self,
        store: Store,
        name: str,
        workflow_for: Callable[[str], Workflow],
        parallel: int,
        only_repo: str | None = None,
    ) -> None:
        """`workflow_for(repo)` is called in the task that then does the work."""
        self._store, self._workflow_for, self._only_repo = store, workflow_for, only_repo
        self._pending, self._seen = f"webhook/{name}/pending/", f"webhook/{name}/seen/"
        self._turns = asyncio.Semaphore(parallel)
        self._waiting: dict[Subject, dict[str, Trigger]] = {}
        self._redelivered: dict[Subject, asyncio.Event] = {}
        self._workers: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        """Queue the deliveries that an earlier process left unfinished."""
        seen = await self._store.scan(self._seen)
        old = [key for key, when in seen.items() if float(when) < time.time() - REMEMBER_SECONDS]
        await self._store.write(dict.fromkeys(old))
        for key, text in (await self._store.scan(self._pending)).items():
            stored = decode_record(text, "A waiting webhook event")
            if self.serves(trigger := Trigger(**stored)):  # Skip those for another --repo.
                self._queue(key, trigger)

    async def stop(self) -> None:
        for worker in self._workers:
            worker.cancel()
        await asyncio.gather(*self._workers, return_exceptions=True)

    def serves(self, trigger: Trigger) -> bool:
        return self._only_repo is None or self._only_repo.lower() == trigger.repo.lower()

    async def accept(self, body: bytes, trigger: Trigger) -> bool:
        """Store and queue a delivery, or return False if it is a repeat.

        Repeats are recognised by the body's hash, because Gitea gives them a new delivery id. A repeat of one
        that waits to be retried ends the wait.
        """
        digest = hashlib.sha256(body).hexdigest()
        if await self._store.get([self._seen + digest]) != [None]:
            if self._pending + digest in self._waiting.get(subject := trigger.subject, ()):
                self._redelivered[subject].set()
            return False
        record = encode_record(trigger._asdict())
        await self._store.write({self._pending + digest: record, self._seen + digest: b"%d" % time.time()})
        self._queue(self._pending + digest, trigger)
        return True

    @property
    def waiting(self) -> int:
        return sum(map(len, self._waiting.values()))

    def _queue(self, key: str, trigger: Trigger) -> None:
        subject = trigger.subject
        if subject not in self._waiting:
            self._redelivered[subject] = asyncio.Event()
            worker = asyncio.create_task(self._work_off(subject))
            self._workers.add(worker)
            worker.add_done_callback(self._workers.discard)
        self._waiting.setdefault(subject, {})[key] = trigger

    async def _work_off(self, subject: Subject) -> None:
        """Process one issue's deliveries until none is left, handling those that wait as one batch."""
        waiting, redelivered = self._waiting[subject], self._redelivered[subject]
        delays = iter(RETRY_SECONDS)
        while waiting:
            async with self._turns:
                batch = dict(waiting)
                redelivered.clear()
                failure = await self._attempt(list(batch.values()))
            if failure in (*_WORTH_RETRYING, _BAD_TOKEN):
                # A new token can take days to come, so the wait for one never runs out.
                delay = next(delays, RETRY_SECONDS[-1] if failure == _BAD_TOKEN else None)
                if delay is not None:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(delay):
                            await redelivered.wait()
                    continue
            # Forget that a failed delivery was seen, so that it can be delivered again.
            seen = [self._seen + key.removeprefix(self._pending) for key in batch if failure]
            with suppress(TabloopError):  # If this fails, the next start sees that the work is done.
                await self._store.write(dict.fromkeys([*batch, *seen]))
            for key in batch:
                del waiting[key]
        del self._waiting[subject], self._redelivered[subject]

    async def _attempt(self, triggers: list[Trigger]) -> str | None:
        """Run the workflow once. Returns the kind of failure, if there is one."""
        name = f"{triggers[0].repo}#{triggers[0].number}"
        try:
            flow = self._workflow_for(triggers[0].repo)
            if review := await review_if_asked(flow.project, triggers[0]):
                log.info("%s: reviewed. %s", name, review.url)
                return None
            if (number := await _issue_to_work_on(flow, triggers)) is None:
                log.info("%s: ignored. It is not the bot's, or nobody with write access asked.", name)
                return None
            result = await flow.implement(number)
            if result.metadata.get("kind") == BadToken.kind:
                await flow.project.collaboration.issue(number)  # This raises if the token has just expired.
        except TabloopError as error:
            log.error("%s: %s", name, redact(str(error)))
            return _BAD_TOKEN if isinstance(error, BadToken) else error.kind
        except Exception:
            log.exception("%s: tabloop itself failed.", name)
            return "bug"
        log.info("%s: %s. %s", name, result.metadata["status"], result.error or result.pr_url or "")
        outcome = str(result.metadata.get("kind") or result.metadata["status"])
        return outcome if outcome in _WORTH_RETRYING or not result.success else None


async def _issue_to_work_on(flow: Workflow, triggers: list[Trigger]) -> int | None:
    collaboration, first = flow.project.collaboration, triggers[0]
    bot = (await collaboration.user()).login.lower()
    senders = {
        trigger.sender for trigger in triggers if not (trigger.is_remark and trigger.sender.lower() == bot)
    }
    if not any([await flow.project.trusts(sender) for sender in senders]):
        return None
    number = await flow.issue_behind(first.number) if first.is_pull_request else first.number
    return number if number and bot in map(str.lower, (await collaboration.issue(number)).assignees) else None
