"""The file system: git's model of a snapshot and staged changes, over any forge."""

from tabloop.fs.filesystem import FileSystem as FileSystem
from tabloop.fs.places import GitHubFileSystem as GitHubFileSystem
from tabloop.fs.places import open_file_system as open_file_system
from tabloop.fs.worktree import Worktree as Worktree
