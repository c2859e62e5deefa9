"""Runs `run_python`'s code, from the standard input. It goes to the sandbox alone."""

import ast
import linecache
import sys
import traceback
import types

_SCRIPT = "<run_python>"


def main() -> None:
    """Run the code as a script, and print a final expression's value, as models expect of a notebook."""
    source = sys.stdin.buffer.read().decode()
    linecache.cache[_SCRIPT] = (len(source), None, source.splitlines(keepends=True), _SCRIPT)
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    sys.argv, sys.path[0], sys.excepthook = [_SCRIPT], "", _print_from_script
    tree = ast.parse(source, _SCRIPT)
    last = [tree.body.pop()] if tree.body and isinstance(tree.body[-1], ast.Expr) else []
    exec(compile(tree, _SCRIPT, "exec"), vars(script))
    if last:
        exec(compile(ast.Interactive(last), _SCRIPT, "single"), vars(script))


def _print_from_script(kind: type, error: BaseException, frames: "types.TracebackType | None") -> None:
    while frames and frames.tb_frame.f_code.co_filename != _SCRIPT:
        frames = frames.tb_next
    traceback.print_exception(kind, error, frames)


if __name__ == "__main__":
    main()
