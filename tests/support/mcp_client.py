"""Calls tools of `mdfleet mcp` with the SDK's client, which like Codex gives a server only a few variables.

As a script, it takes a JSON list of [tool, arguments] pairs, and prints the tools' names and the replies as JSON.
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters


def connect(*args, command="mdfleet", mode="auto", **options):
    return Client(StdioServerParameters(command=str(command), args=["mcp", *map(str, args)], **options), mode=mode)


async def call(client, tool, **arguments):
    """Return a tool's result, or the text of its error under "error"."""
    reply = await client.call_tool(tool, arguments)
    [content] = reply.content
    if reply.is_error:
        return {"error": content.text}
    return json.loads(content.text)


async def main(wanted):
    async with connect() as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        replies = [await call(client, tool, **arguments) for tool, arguments in wanted]
    print(json.dumps({"tools": tools, "replies": replies}))


if __name__ == "__main__":
    asyncio.run(main(json.loads(sys.argv[1])))
