"""Installs Python packages in the sandbox, for `pip` and on behalf of the project.

The real pip takes seconds to import, and gives up when one source package fails to build. Here that is the
usual case, and the cure is to go on with another version or without the package.
"""


class InstallError(Exception):
    """Something cannot be installed. The text is for the model."""
