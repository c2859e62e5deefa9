"""How many files and classes a run that stages one file in the browser workspace passes through.

Only functions that run count, and `hosts/` and `models/` are left out. Classes of one name count once.
"""

import asyncio
import sys
from types import FrameType

from tabloop import AgentLoopGitHub, MemoryStore
from tabloop.models import ScriptedModel
from tests.core.scripts import action, answer
from tests.core.workspace import workspace


async def footprint() -> tuple[set[str], set[str]]:
    files, classes = set(), set()

    def note(frame: FrameType, event: str, _: object) -> None:
        _, found, file = frame.f_code.co_filename.rpartition("/py/tabloop/")
        if event == "call" and found and not file.startswith(("hosts/", "models/")):
            files.add(file)
            owner, dot, _ = frame.f_code.co_qualname.partition(".")
            classes.update([owner] if dot and owner.lstrip("_")[0].isupper() else [])

    # The first run does the imports, which are not what a reader follows.
    for profile in (None, note):
        model, store = ScriptedModel([action("fs_write", path="b.txt", content="b"), answer()]), MemoryStore()
        fs = workspace({"a.txt": "a"}, store)
        sys.setprofile(profile)
        await AgentLoopGitHub("Write b", fs=fs, model=model, commit="review", store=store).run()
        sys.setprofile(None)
    return files, classes


def main() -> None:
    for kind, names in zip(("files", "classes"), asyncio.run(footprint()), strict=True):
        print(f"{len(names)} {kind}: {' '.join(sorted(names))}")


if __name__ == "__main__":
    main()
