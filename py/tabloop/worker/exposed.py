"""The table of all that the page may call. Anything else is refused."""

OPERATIONS: dict[str, tuple[str, ...]] = {
    "editor": ("view", "encode"),
    "explorer": ("refresh", "rows", "read", "begin", "save"),
    "files": ("call", "release"),
    "issues": ("listed", "linked", "status", "current_plan", "save_plan", "next_run"),
    "mcp": (
        "masked",
        "to_save",
        "check",
        "with_trust",
        "saved_keys",
        "without_keys",
        "remote_servers",
        "standing",
        "sign_in",
        "sign_out",
    ),
    "past": ("listed", "search", "name", "rename", "import_run"),
    "preview": ("look", "page", "file", "set_host", "allow_packages"),
    "pulls": ("linked", "described", "review", "go_on", "draft"),
    "python": ("run",),
    "repositories": ("token_help", "names", "branches", "check", "lost_with", "commit_obstacle"),
    "switcher": ("repositories", "branches", "find"),
    "review": ("overview", "outline", "rows", "find_lines", "find_files", "message"),
    "runs": ("call", "configure", "stop", "recover", "delete", "spare_model", "until_online"),
    "setup": (
        "providers",
        "provider_for",
        "check_model",
        "examine",
        "begin_sign_in",
        "end_sign_in",
        "forget_package_consents",
    ),
    "suggestions": ("find", "earlier"),
}
"""Functions by module of this package. The page names one as "MODULE.FUNCTION"."""

WORK_OFFLINE = ("explorer", "issues", "preview", "pulls", "review", "runs", "suggestions")
"""The modules that go on from the last known state of a forge that is out of reach."""

FILE_METHODS = (
    "initialize",
    "refresh",
    "read_file",
    "read_many",
    "list_directory",
    "exists",
    "paths",
    "entries",
    "search_code",
    "write_file",
    "delete_file",
    "move",
    "revert",
    "transaction",
)
"""What "files.call" may call on a file system."""

RUNNING_METHODS = ("run", "send", "events", "fix_until_green", "take_up_comments")
"""The methods that make a run go on, and so need its model and tools."""

AGENT_METHODS = (
    "run",
    "send",
    "events",
    "retry",
    "answer",
    "fork",
    "fork_changes",
    "image",
    "export",
    "refresh",
)
"""What "runs.call" may call on any agent."""

REVIEW_METHODS = (
    "changes",
    "patch",
    "commit",
    "commit_message",
    "review_id",
    "commit_target",
    "open_pull_request",
    "pull_request",
    "fix_until_green",
    "take_up_comments",
    "update_from_base",
    "cancel_update",
    "revert",
    "cancel_undo",
    "discard",
    "discard_hunk",
    "editing",
    "open_file",
    "save_file",
    "add_files",
    "conflicts",
    "settle",
    "resolve",
)
"""What it may also call on an `AgentLoopGitHub`."""
