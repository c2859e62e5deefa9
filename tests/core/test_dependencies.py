"""A project's requirements are found however its files were saved."""

from tabloop.tools.dependencies import fetch_missing


async def test_requirements_that_powershell_wrote_are_read():
    fetched = []

    class Packages:
        def provider_of(self, module):
            return None

        async def fetch(self, requirement):
            fetched.append(requirement)
            return True

    files = {"requirements.txt": ("100644", "six==1.16\r\n".encode("utf-16"))}
    approved = {"six==1.16": "", "six": ""}
    await fetch_missing(None, Packages(), "ModuleNotFoundError: No module named 'six'", files, approved, [])
    assert fetched == ["six==1.16"]
