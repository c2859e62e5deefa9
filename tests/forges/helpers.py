"""Short ways to drive a Forge."""

from tabloop.forges.base import FILE, Edit


async def commit(forge, files, message="Change", *, branch="main", parent="head", intents=None):
    """`files` maps paths to text, bytes, None or (mode, content), as the servers' `push` does."""
    parent = await forge.head(branch) if parent == "head" else parent
    tree = await forge.tree(parent) if parent else {}
    edits = []
    for path, content in files.items():
        mode, content = content if isinstance(content, tuple) else (FILE, content)
        edits.append(
            Edit(path, content.encode() if isinstance(content, str) else content, mode, tree.get(path))
        )

    async def on_intent(intent):
        if intents is not None:
            intents.append(intent)

    return await forge.commit(branch, parent, edits, message, on_intent)


async def read_all(forge, branch="main"):
    """Each file's bytes, or its error, by path."""
    head = await forge.head(branch)
    tree = await forge.tree(head)
    found = {}
    async for batch in forge.blobs(head, tree):
        found |= batch
    return {path: found[entry.sha] for path, entry in tree.items()}
