"""An issue queue that agents share over MCP. CPython only."""
