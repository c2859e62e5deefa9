"""The MCP client: the tools of the user's servers, found at the start of each run."""

from tabloop.tools.mcp.config import parse_config
from tabloop.tools.mcp.sign_ins import sign_in, sign_out
from tabloop.tools.mcp.toolboxes import check_servers, saved_toolboxes, toolboxes_from

__all__ = ["check_servers", "parse_config", "saved_toolboxes", "sign_in", "sign_out", "toolboxes_from"]
