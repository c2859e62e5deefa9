"""What a repository tells its agents: finding and reading its rules and its skills."""

from typing import TYPE_CHECKING

from tabloop.fs import Worktree

if TYPE_CHECKING:
    from tabloop.tools.instructions.source import InstructionSource


async def open_source(memory: Worktree) -> "InstructionSource":
    from tabloop.tools.instructions.source import InstructionSource

    await memory.branch.open()
    if root := memory.branch.forge.root:
        from tabloop.tools.instructions.checkout import CheckoutSource

        return CheckoutSource(memory, root)
    return InstructionSource(memory)
