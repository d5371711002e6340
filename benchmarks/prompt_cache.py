"""How much of a task's first request a provider's prompt cache could serve from another task's.

Usage: prompt_cache.py [--show] [claude] [codex]. It needs the real programs, which `make agents` installs.

Two tasks run against the scripted model server, in different worktrees, and the second on a later commit of the target.
Each first request is written out as compact JSON in the order in which a cache reads it: tools, system, messages.
The other fields, such as ids, the model and its settings, are no part of the prompt, and nor are the cache's own marks.
Anthropic's cache serves a prefix only if it ends at such a mark, a breakpoint. Codex's requests have none.
With --show, the first difference and the breakpoints are printed too.
"""

import json
import os
import sys
from pathlib import Path

from harness import row, scratch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.fleet import FleetDriver
from support.real import Model, steps

PROGRAMS = ("claude", "codex")
SANDBOXES = (False, "agent", True)
PROMPT_FIELDS = ("tools", "system", "instructions", "messages", "input")
NOT_PROMPT = ("cache_control", "id", "internal_chat_message_metadata_passthrough")
# A project's instructions are the same for every task, so a cache could serve them too.
INSTRUCTIONS = "".join(f"- Rule {number}: keep module {number} small, and test it.\n" for number in range(100))


def first_requests(folder, program, sandbox):
    """Run two tasks, and return the first request of each."""
    fleet = FleetDriver(folder).make_repo({"CLAUDE.md": INSTRUCTIONS, "AGENTS.md": INSTRUCTIONS}).init()
    model = Model(fleet)
    try:
        fleet.configure(agent=program, agents={program: getattr(model, program)()}, sandbox=sandbox, check="true")
        worktrees = set()
        for task in ("apple", "banana"):
            # A task that waits for an answer keeps its worktree, so the next one gets another.
            fleet.drop(task, text=steps("mdfleet ask 'Which one?'"))
            fleet.run(code=3)
            worktrees.add(fleet.task(task)["worktree"])
            fleet.commit({f"{task}.txt": "text\n"}, f"Add a file about an {task}")
        assert len(worktrees) == 2
        return [model.requests(f"Your task: {task}")[0]["request"] for task in ("apple", "banana")]
    finally:
        model.close()
        fleet.close()


def blocks(request):
    """Yield the parts of the prompt in order. Each tool and each block of a message is one."""
    for field in PROMPT_FIELDS:
        value = request.get(field) or []
        if isinstance(value, str):
            value = [{"text": value}]
        for part in value:
            if isinstance(part.get("content"), list):
                yield {"role": part["role"]}
                yield from part["content"]
            else:
                yield part


def serialize(request):
    """Return the prompt as bytes, and the offset of each breakpoint in it."""
    prompt = b""
    breakpoints = []
    for block in blocks(request):
        kept = {key: value for key, value in block.items() if key not in NOT_PROMPT}
        prompt += json.dumps(kept, ensure_ascii=False, separators=(",", ":")).encode()
        if "cache_control" in block:
            breakpoints.append(len(prompt))
    return prompt, breakpoints


def share(count, total):
    return f"{count:,} ({count / total:.1%})"


def measure(program, sandbox, show):
    with scratch() as folder:
        first, second = first_requests(folder, program, sandbox)
    earlier, _ = serialize(first)
    prompt, breakpoints = serialize(second)
    common = len(os.path.commonprefix([earlier, prompt]))  # noqa: RUF071  These are bytes, and not paths.
    to_breakpoint = "has none"
    if breakpoints:
        to_breakpoint = share(max(offset for offset in [0, *breakpoints] if offset <= common), len(prompt))
    row(program, json.dumps(sandbox), f"{len(prompt):,}", share(common, len(prompt)), to_breakpoint)
    if show:
        print(f"  Breakpoints: {breakpoints}")
        print(f"  Shared: ...{prompt[max(common - 200, 0) : common]}")
        print(f"  First:  {earlier[common : common + 200]}")
        print(f"  Second: {prompt[common : common + 200]}")


def main():
    chosen = [program for program in PROGRAMS if program in sys.argv] or PROGRAMS
    row("Program", "`sandbox`", "Bytes in the request", "Leading bytes in common", "Up to a breakpoint")
    row(*["---"] * 5)
    for program in chosen:
        for sandbox in SANDBOXES:
            measure(program, sandbox, "--show" in sys.argv)


if __name__ == "__main__":
    main()
