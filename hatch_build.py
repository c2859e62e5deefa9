"""Puts the pages and the third-party files into the wheel, under tabloop/web/."""

import runpy
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CarryTheApp(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            return
        root = Path(self.root)
        app = runpy.run_path(str(root / "py/tabloop/cli/app.py"))
        third_party = runpy.run_path(str(root / "py/tabloop/cli/third_party.py"))
        try:
            third_party["fetch_missing"](root, root)
        except third_party["FetchError"] as error:
            self.app.display_warning(f"{error}\nThis package will load what it lacks from a CDN.")
        vendored = third_party["intact_files"](root, third_party["pinned_files"](root))
        for name in [*app["own_files"](), *vendored, "LICENSE"]:
            build_data["force_include"][str(root / name)] = f"tabloop/web/{name}"
