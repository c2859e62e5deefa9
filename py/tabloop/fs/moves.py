"""Moves among staged files: which ones stand, how one is taken back, and how one is told from content."""

from collections import Counter
from collections.abc import Collection, Mapping

from tabloop.errors import TabloopError
from tabloop.fs.staged import StagedFile, find_moves, origins

MIN_SIMILARITY = 0.5  # as git
MAX_COMPARED_PAIRS = 2500


def pair_paths(files: Mapping[str, StagedFile], changed: Collection[str]) -> dict[str, str]:
    """For each path that someone else `changed`, by the path that the file has here.

    Their change follows a move of ours, unless they have something of their own at its target.
    """
    followed = {source: target for target, source in find_moves(files).items() if source in changed}
    while taken := [old for old, new in followed.items() if new in changed and new not in followed]:
        for source in taken:
            del followed[source]
    return {followed.get(path, path): path for path in changed}


def without(files: Mapping[str, StagedFile], path: str) -> dict[str, StagedFile | None]:
    """What to stage and unstage to take back the change to `path`. Either path of a move stands for it."""
    if path not in files:
        return {}
    sources = origins(files)
    targets = {source: target for target, source in sources.items()}
    chain = [path if files[path].blob else targets.get(path, path)]
    while (source := sources.get(chain[-1])) and source != chain[0]:
        chain.append(source)
    changes: dict[str, StagedFile | None] = dict.fromkeys(chain)
    if source:  # The files traded places.
        return changes
    if len(chain) > 2:
        raise _in_the_way(chain[1], f"the move of {chain[2]} to {chain[1]}")
    if chain[0] in targets:  # What was there before is still moved away.
        changes[chain[0]] = files[chain[0]]._replace(blob=None, moved_from=None)
    for back in (each for each in chain if changes[each] is None and files[each].base.entry):
        for other in (each for each in files if files[each].blob and each not in changes):
            if other.startswith(back + "/") or back.startswith(other + "/"):
                raise _in_the_way(back, other)
    return changes


def detect_moves(gone: Mapping[str, bytes], new: Mapping[str, bytes]) -> dict[str, str]:
    """Old paths by new, for the files that are alike. Of very many, only those that are equal."""
    by_content = {data: path for path, data in gone.items() if data}
    moves = {path: by_content.pop(data) for path, data in new.items() if data in by_content}
    sources = sorted(gone.keys() - moves.values())
    targets = sorted(new.keys() - moves.keys())
    if not 0 < len(sources) * len(targets) <= MAX_COMPARED_PAIRS:
        return moves
    old_lines = {path: Counter(gone[path].splitlines(keepends=True)) for path in sources}
    alike = []
    for target in targets:
        lines = Counter(new[target].splitlines(keepends=True))
        for source in sources:
            shared = sum(len(line) * count for line, count in (lines & old_lines[source]).items())
            similarity = shared / max(len(new[target]), len(gone[source]), 1)
            if similarity >= MIN_SIMILARITY:
                alike.append((-similarity, target, source))
    for _, target, source in sorted(alike):
        if target not in moves and source not in moves.values():
            moves[target] = source
    return moves


def _in_the_way(path: str, change: str) -> TabloopError:
    return TabloopError(f"{path} cannot come back while {change} is staged. Discard that first.")
