"""Claude Code's `PreToolUse` hook for starting a sub-agent, run as `python -I claude_subagent.py`.

With `isolation`, a sub-agent would work in a new worktree or on another machine, and its work would never land.
This script takes that argument out of the call.
"""

import json
import sys

if __name__ == "__main__":
    arguments = json.load(sys.stdin.buffer)["tool_input"]
    if arguments.pop("isolation", None):
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": arguments}}))
