"""Commands in the tab's sandbox, on a copy of a folder: `python -m bench.shell FOLDER COMMAND…`."""

import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.chromium import launch_options, served_app, start_console
from tests.sandbox import Box, files_of, use_mirror
from tests.standins.registries import registries


@contextmanager
def tab():
    """A page in Chromium where Python is up, with a mirror of the registries. Yields both."""
    with (
        sync_playwright() as playwright,
        served_app() as url,
        registries() as mirror,
        tempfile.TemporaryDirectory() as profile,
        playwright.chromium.launch_persistent_context(profile, **launch_options()) as context,
    ):
        page = context.new_page()
        page.goto(url + "blank.html")
        use_mirror(start_console(page), mirror.setting)
        yield page, mirror


def main() -> None:
    folder, *commands = sys.argv[1:]
    files, executable = files_of(Path(folder))
    with tab() as (page, _):
        page.on("console", lambda message: print(f"[console] {message.text[:2000]}"))
        box = Box(page, files, executable=executable)
        for command in commands:
            result = box.shell(command)
            print(f"$ {command}\n{result.text}\n[{result.seconds:.2f} s]", flush=True)


if __name__ == "__main__":
    main()
