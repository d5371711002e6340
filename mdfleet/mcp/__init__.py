"""The MCP server, through which a coding agent uses a queue. Only `server.py` needs the SDK, which is an extra."""
