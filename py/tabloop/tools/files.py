"""The tools that give a model the repository. Their descriptions go into every prompt, so they are short."""

from collections.abc import Callable

from tabloop.fs import FileSystem
from tabloop.tools.base import Tool
from tabloop.tools.decorator import tool
from tabloop.tools.files_reading import Reading
from tabloop.tools.files_writing import Writing


def file_tools(fs: FileSystem) -> list[Tool]:
    reading, writing = Reading(fs), Writing(fs)
    readers: tuple[Callable[..., object], ...] = (
        reading.fs_read,
        reading.fs_list,
        reading.fs_search,
        reading.fs_exists,
        reading.fs_get_all,
        reading.fs_get_info,
        reading.git_log,
    )
    writers: tuple[Callable[..., object], ...] = (
        writing.fs_write,
        writing.fs_edit,
        writing.fs_copy,
        writing.fs_move,
        writing.fs_delete,
        writing.fs_create_dir,
    )
    return [*map(tool(read_only=True), readers), *map(tool(replayable=True), writers)]
