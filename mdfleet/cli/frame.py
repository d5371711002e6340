"""What the live board shows, as a pure function of a glance and the screen's size. Nothing in it is markup."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from mdfleet import words
from mdfleet.reports.live_status import LiveStatus
from mdfleet.store.view import Json

PAGE_SECONDS = 4
_QUIET = 300  # seconds without a sign of life, after which an agent is worth a look
_FULL = 0.8  # likewise, of its context
_COLUMN = 90  # a screen with room for two of these has two columns of agents
_QUESTION_LINES = 3
_GAUGE = "▁▂▃▄▅▆▇█"


def draw(glance: LiveStatus, events: Sequence[str], width: int, height: int) -> list[Text]:
    """At most `height` lines, none wider than `width`."""
    top = [_header(glance, width), *(Text(f"! {words.one_line(text, 400)}", "yellow") for text in glance.notices)]
    resting = [Text(f"Resting  {words.one_line(text)}", "magenta") for text in glance.resting]
    columns = max(width // _COLUMN, 1)
    asked = _questions(glance.questions, height * bool(glance.questions), width)

    def headed(rows: int) -> int:
        return rows and rows + 1

    # In the order in which they get room: the lines that each part would like at first, and in the end.
    wants = {
        "top": (min(len(top), 3), len(top)),
        "questions": (headed(min(len(glance.questions), max(height // 6, 1))), len(asked)),
        "landing": (min(len(glance.landing), 1), min(len(glance.landing), 1)),
        "resting": (min(len(resting), 2), len(resting)),
        "agents": (headed(min(len(glance.working), 3)), headed(math.ceil(len(glance.working) / columns))),
        "events": (headed(min(len(events), height // 10)), headed(len(events))),
        "waiting": (0, headed(min(len(glance.waiting), height // 6))),
    }
    room, left = dict.fromkeys(wants, 0), height
    rounds = [(part, first) for part, (first, _) in wants.items()]
    rounds += [(part, wants[part][1]) for part in ("agents", "questions", "top", "resting", "waiting")]
    for part, wanted in rounds:
        more = min(wanted - room[part], left)
        room[part], left = room[part] + more, left - more
    spaced = left >= 4  # a blank line between the parts, where there is room
    room["events"] += left - 4 * spaced

    notices = _capped(top[1:], room["top"] - 1)
    parts = [
        top[:1],
        _questions(glance.questions, room["questions"], width) + notices,
        _agents(glance, room["agents"], width, columns),
        [_merge_queue(glance.landing)][: room["landing"]] + _capped(resting, room["resting"]),
    ]
    parts[-1] += _waiting(glance, room["waiting"], width)
    parts.append(_events(events, room["events"]))
    lines = [line for part in parts if part for line in [*[Text()] * spaced, *part]][spaced:]
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return lines[:height]


def plain(glance: LiveStatus) -> Iterator[str]:
    """The same facts, with nothing cut or lined up."""
    yield f"{glance.name}: {_counts(glance).plain}; {_spent(glance)}"
    for task in glance.questions:
        holds = f" (holds up {task['holds_up']})" if task["holds_up"] else ""
        yield f"question {task['id']}{holds}: {_asked(task)}"
    for task in glance.working:
        share = _share(task)
        figures = [
            task["agent"] if not task["claimed_by"] else "",
            "" if share is None else f"context {share:.0%}",
            "" if task["tokens"] is None else f"{words.amount(task['tokens'])} tokens",
            _cost(task),
        ]
        told = ", ".join(filter(None, figures))
        yield f"working {task['id']}{told and f' ({told})'}: {task['status']}"
    yield from (f"landing {task['id']}" for task in glance.landing)
    yield from (f"resting {text}" for text in glance.resting)


def _header(glance: LiveStatus, width: int) -> Text:
    """On a narrow screen the budget's bar gives way first, then the name."""
    name, counts, spent = Text(words.one_line(glance.name, 24) + "  ", "bold"), _counts(glance), Text(_spent(glance))
    bar = Text()
    if budget := glance.budget:
        used = max(
            (glance.today.cost_usd or 0) / (budget.dollars or 1e-9), (glance.today.tokens or 0) / (budget.tokens or 1)
        )
        bar = Text(" ") + _bar(used)
    for left, right in ((name + counts, spent + bar), (name + counts, spent), (counts, spent)):
        if (gap := width - left.cell_len - right.cell_len) >= 2:
            return Text.assemble(left, " " * gap, right)
    return Text.assemble(_fit(counts, max(width - spent.cell_len - 1, width // 2)), " ", spent)


def _counts(glance: LiveStatus) -> Text:
    colours = {"working": "cyan", "blocked": "yellow", "done": "green"}
    parts = [Text(f"{count} {name}", colours.get(name, "")) for name, count in glance.counts.items() if count]
    return Text(", ").join([*(parts or [Text("no tasks")]), *[Text("no supervisor", "red")] * (not glance.supervised)])


def _spent(glance: LiveStatus) -> str:
    today, budget = glance.today, glance.budget
    if today.cost_usd is not None and not (budget and budget.tokens < math.inf):
        used = "≥" * glance.unpriced + "~" * today.estimated + words.dollars(today.cost_usd)
    elif today.tokens is not None:
        used = f"{words.amount(today.tokens)} tokens"
    else:
        used = "cost unknown" if glance.unpriced else "nothing spent"
    return f"today {used}" + (f" of {budget}" if budget else "")


def _questions(tasks: Sequence[Json], room: int, width: int) -> list[Text]:
    """Each gets a line before any gets more."""
    if room < 1:
        return []
    shown, count = tasks[: room - 1], len(tasks)
    more = f", {count - len(shown)} not shown" if count > len(shown) else ""
    lines = [Text.assemble((f"Questions ({count}{more})", "bold yellow"), ('  mdfleet answer ID "..."', "dim"))]
    names, spare = _name_width(shown, width // 3), room - 1 - len(shown)
    for task in shown:
        holds = Text(f"  holds up {task['holds_up']}" if task["holds_up"] else "", "yellow")
        size = max(width - names - 4 - holds.cell_len, 1)
        parts = textwrap.wrap(_asked(task), size, break_on_hyphens=False) or [""]
        taken = min(spare, _QUESTION_LINES - 1, len(parts) - 1)
        first, *rest = (_fit(Text(part), size) for part in [*parts[:taken], " ".join(parts[taken:])])
        lines.append(Text.assemble("  ", _name(task, names, "yellow"), "  ", first, holds))
        lines += [Text(" " * (names + 4)) + line for line in rest]
        spare -= taken
    return lines


def _asked(task: Json) -> str:
    return words.one_line(task["status"] + (f" [{' / '.join(task['options'])}]" if task["options"] else ""), 600)


def _agents(glance: LiveStatus, room: int, width: int, columns: int) -> list[Text]:
    """Those that do not fit take turns, a page at a time, under the ones that are worth a look."""
    if room < 2:
        return []
    tasks, title = glance.working, Text(f"Agents ({len(glance.working)})", "bold")
    shown, footer = tasks, []
    if len(tasks) <= room - 1:
        columns = 1
    elif len(tasks) > (room - 1) * columns:
        places = max(room - 2, 1) * columns
        pinned = [task for task in tasks if _is_quiet(task) or (_share(task) or 0) >= _FULL][: places // 3]
        rest, size = [task for task in tasks if task not in pinned], places - len(pinned)
        pages = math.ceil(len(rest) / size)
        page = int(glance.now / PAGE_SECONDS) % pages
        start = min(page * size, len(rest) - size)  # the last page is full too, so that nothing below it jumps
        shown = pinned + rest[start : start + size]
        gauges = [_gauge(task) for task in tasks] if any(_share(task) is not None for task in tasks) else []
        footer = [Text.assemble((f"  page {page + 1}/{pages}{'  all contexts ' * bool(gauges)}", "dim"), *gauges)]
    each = (width - 2 * (columns - 1)) // columns
    heading, *rows = _agent_rows(title, tasks, shown, each)
    depth = math.ceil(len(rows) / columns)
    headings = [heading, *[_agent_rows(Text(), tasks, [], each)[0]] * (columns - 1)]
    return [Text("  ").join(headings), *(Text("  ").join(rows[row::depth]) for row in range(depth)), *footer][:room]


def _agent_rows(title: Text, tasks: Sequence[Json], shown: Sequence[Json], width: int) -> list[Text]:
    """A heading and a row for each task shown. The columns are measured on all, so that pages line up."""
    figures = {task["id"]: _figures(task) for task in tasks}
    # The least width of screen at which each column is shown.
    wanted = {"agent": 110, "context": 44, "tokens": 64, "cost": 54, "time": 78}
    widths = {
        name: max(widest, len(name))
        for name, least in wanted.items()
        if width >= least and (widest := max(cells[name].cell_len for cells in figures.values()))
    }
    names = max(_name_width(tasks, width // 4), title.cell_len - 2, 10)
    action = width - names - 4 - sum(widths.values()) - 2 * len(widths)

    def row(first: Text, second: Text, cells: dict[str, Text]) -> Text:
        right = (Text(" " * (2 + size - cells[name].cell_len)) + cells[name] for name, size in widths.items())
        return Text.assemble(first, "  ", _fit(second, action), *right)

    heading = row(_fit(title, names + 2), Text("last action", "dim"), {name: Text(name, "dim") for name in widths})
    return [heading, *(row(Text("  ") + _name(t, names, "cyan"), _action(t), figures[t["id"]]) for t in shown)]


def _figures(task: Json) -> dict[str, Text]:
    share, context = _share(task), task["context_tokens"]
    size = Text("" if context is None else words.amount(context))  # until the window is known
    return {
        "agent": Text("" if task["claimed_by"] else words.one_line(task["agent"] or "", 12), "dim"),
        "context": size if share is None else _bar(share) + Text(f"{min(share, 1):4.0%}"),
        "tokens": Text("" if task["tokens"] is None else words.amount(task["tokens"])),
        "cost": Text(_cost(task)),
        "time": Text("" if task["elapsed_seconds"] is None else _brief(task["elapsed_seconds"]), "dim"),
    }


def _action(task: Json) -> Text:
    quiet = f"quiet {_brief(task['idle_seconds'])}: " if _is_quiet(task) else ""
    return Text.assemble((quiet, "red"), words.one_line(task["status"]))


def _is_quiet(task: Json) -> bool:
    return (task["idle_seconds"] or 0) >= _QUIET


def _share(task: Json) -> float | None:
    known = task["context_tokens"] is not None and task["context_window"]
    return task["context_tokens"] / task["context_window"] if known else None


def _cost(task: Json) -> str:
    return "" if task["cost_usd"] is None else "~" * task["cost_is_estimate"] + words.dollars(task["cost_usd"])


def _brief(seconds: float) -> str:
    return f"{int(seconds // 60)}m" if 60 <= seconds < 3600 else words.duration(seconds)


def _colour(share: float) -> str:
    return "red" if share >= _FULL else "yellow" if share >= 0.6 else "green"


def _bar(share: float) -> Text:
    filled = min(round(share * 5), 5)
    return Text.assemble(("█" * filled, _colour(share)), ("░" * (5 - filled), "dim"))


def _gauge(task: Json) -> Text:
    share = _share(task)
    return Text("·", "dim") if share is None else Text(_GAUGE[min(int(share * 8), 7)], _colour(share))


def _merge_queue(tasks: Sequence[Json]) -> Text:
    names = (words.one_line(task["id"]) + " (held)" * bool(task["waiting_for"]) for task in tasks[:20])
    return Text.assemble((f"Merge queue ({len(tasks)})  ", "bold"), ", ".join(names))


def _waiting(glance: LiveStatus, room: int, width: int) -> list[Text]:
    if room < 2:
        return []
    shown = glance.waiting[: room - 1]
    names = _name_width(shown, width // 3)
    rows = (Text.assemble("  ", _name(t, names, ""), "  ", (words.one_line(t["status"]), "dim")) for t in shown)
    return [Text(f"Waiting ({glance.counts['waiting']})", "bold"), *rows]


def _events(events: Sequence[str], room: int) -> list[Text]:
    if room < 2 or not events:
        return []
    return [Text("Events", "bold"), *(Text(f"  {words.one_line(text, 400)}", "dim") for text in events[1 - room :])]


def _capped(lines: list[Text], room: int) -> list[Text]:
    """The last line that fits says how many do not."""
    shown = lines[: max(room, 0)]
    if shown and len(lines) > room:
        shown[-1] = Text.assemble((f"(+{len(lines) - room} more) ", "dim"), shown[-1])
    return shown


def _name_width(tasks: Sequence[Json], most: int) -> int:
    return min(max((cell_len(task["id"]) for task in tasks), default=0), most)


def _name(task: Json, width: int, style: str) -> Text:
    """A long id loses its middle: its end tells it from its like."""
    name = words.one_line(task["id"])
    if cell_len(name) <= width:
        return _fit(Text(name, style), width)
    return _fit(_fit(Text(name, style), width - cell_len(name[-4:])) + Text(name[-4:], style), width)


def _fit(text: Text, width: int) -> Text:
    fitted = text.copy()
    fitted.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return fitted
