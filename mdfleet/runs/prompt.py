"""What a run is told. The part that is the same for every task comes first, where a prompt cache can keep it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.model import markdown
from mdfleet.model.commit_subject import sample_subject
from mdfleet.model.lane import Lane
from mdfleet.model.record import Record
from mdfleet.runs import follow_up_prompt, requests, rules
from mdfleet.store import run_folder
from mdfleet.store.board import Board
from mdfleet.store.notes import knowledge
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.system import files

_SANDBOX = """\
You are in a sandbox. Your working folder is your own worktree, though it has the path of the user's checkout. The \
user's installed dependencies and other ignored folders are already in it. {folders} Outside the worktree you can \
write to your run folder, to package caches, and to /tmp, which is emptied when you stop. Credentials are hidden."""
_PRIVATE_FOLDERS = """\
What you change in those never reaches the user or the checks, so declare any package that you install. You may be \
able to empty such a folder, but not to delete it."""
_READ_ONLY_FOLDERS = "Those are read-only."
LEFT_SANDBOX = """\
You are no longer in a sandbox, and your worktree has moved to your working folder. The path that you used before is \
now the user's own checkout: do not use it."""
_PLAN = """\
This task needs an approved plan. Change nothing in the worktree yet: study it, write your plan to PLAN.md in your \
run folder, and run `mdfleet done 'one line on the plan'`. You are resumed with the verdict."""
_ELSEWHERE = """
Other agents share this machine, so run those with `mdfleet check`, which sends your work as it stands to a cluster. \
Allow that command as long as the checks take. Run only quick, narrow tests here."""
_REMINDER = """\
You stopped without `mdfleet done` or `mdfleet ask`. Finish the task, then run one of them."""
_GO_ON = "Go on with the task. End with `mdfleet done` or `mdfleet ask`."
_STEERED = """\
You were interrupted, so that you read this message from the user before you do anything else. Where it differs from \
the task, it wins. Edits that you had finished are in the worktree. A command that was running has been stopped, \
perhaps before it changed anything. Any `mdfleet done` or `mdfleet ask` that you had just run does not count."""
_NEW_FOLDERS = """\
The user has a follow-up to the task that you finished. The rules are as before, but the worktree is a fresh one, with \
what others have landed since, so read a file again before you change it. Your working folder is now {cwd}, and your \
run folder is {folder}. Use no path from before that is outside those."""
_TRIAL_REMINDER = "You stopped without `mdfleet done`. Finish your change, then hand in your hypothesis with it."
_TRIAL_GO_ON = "Go on with the trial. End with `mdfleet done`."
_ADDS_TO_SUMMARY = """\
Your next summary is added to the earlier one. To replace that, as you must if it is no longer true, end with \
`mdfleet done --amend -` in place of `mdfleet done -`."""
_SUBJECT_FORM = "Commit subjects here look like {example}. To choose yours, add `--subject '...'` to `mdfleet done`."
_UNTITLED = "This task has no title, so add `--subject '...'` to `mdfleet done` for the commit's first line."
_HAND_OVER = """\
Your context is nearly full, so a fresh run takes over. It gets the task, the worktree and two files, and nothing of \
this conversation. Write them now, then stop without `mdfleet done`:

- {folder}/PLAN.md: what is done, what is left, and the very next step.
- {folder}/KNOWLEDGE.md: what you found out that it would otherwise have to find again, dead ends included.
"""
_OTHER_LANES = "For a change in another lane, run `mdfleet send LANE 'request'`; add `--wait` if you need it first."

_HOW_TO_ASK = """\
- `mdfleet send LANE 'request' [--wait]` asks a lane's owner for a change.
- `mdfleet add 'title' --paths GLOB [--wait]` does the same for paths that no lane owns.
- `mdfleet send TASK 'note'` tells a task that is at work something.
With `--wait`, stop afterwards: your work is kept, and you are resumed on top of the result, with the reply."""
_HOW_A_TRIAL_ASKS = """\
`mdfleet add 'title' --paths GLOB` files a change to other paths as a task of its own. No trial waits for it, and its \
change does not reach this experiment."""
_HOW_A_TRIAL_ASKS_A_LANE = "`mdfleet send LANE 'request'` does the same for a lane's paths."
_FILING = """\
`mdfleet add 'title' --description '...'` files work outside this experiment, such as a bug that you noticed, as a \
task of its own. No trial waits for it."""
_OLDER_KNOWLEDGE = "The oldest trials' lines make room for new ones. `mdfleet search WORDS` still finds them."
_NO_FILING = "This run cannot file tasks. If something else must change, say so in your summary."

_NOTE_LIMIT = 12_000
_LANE_MEMORY = 30


def opening(
    board: Board,
    task_file: TaskFile,
    resolved: ResolvedSettings,
    folder: RunFolder,
    text: str,
    news: Sequence[str],
    allowed: str,
) -> str:
    """The prompt that begins a conversation. `allowed` says which commands the agent may run."""
    paragraphs = [
        rules.rules_for(task_file.record),
        allowed,
        _checks(task_file, resolved),
        _commit_subject(task_file, resolved),
        _ownership(board.layout, task_file, resolved),
        _filing(board, task_file, resolved),
        f"Your run folder is {folder.path}. LANE.md there says what others own.",
        _dependencies(board, task_file),
        *_notes(folder, task_file.record),
        *_earlier_work(task_file.record),
        *news,
    ]
    if folder.info().planning:
        paragraphs.append(_PLAN)
    paragraphs.append(f"# Your task: {task_file.id}\n\n{folder.with_briefing(text).strip()}")
    paragraphs.append(follow_up_prompt.describe(board, task_file, text))
    return _join(paragraphs)


def follow_up(
    board: Board,
    task_file: TaskFile,
    resolved: ResolvedSettings,
    folder: RunFolder,
    text: str,
    news: Sequence[str],
    cwd: Path,
) -> str:
    """The prompt that resumes a conversation for a follow-up, under a new claim."""
    paragraphs = [
        _NEW_FOLDERS.format(cwd=cwd, folder=folder.path),
        _checks(task_file, resolved),
        *_earlier_work(task_file.record),
        *news,
        _ownership(board.layout, task_file, resolved),
        follow_up_prompt.describe(board, task_file, text),
    ]
    if folder.info().planning:
        paragraphs.append(_PLAN)
    return _join(paragraphs)


def continuation(task_file: TaskFile, folder: RunFolder, text: str, news: Sequence[str]) -> str:
    """The prompt that resumes a conversation. It has only what the agent does not know yet."""
    record = task_file.record
    if record.conversation.handing_over:
        return _HAND_OVER.format(folder=folder.path)
    if folder.info().planning:
        closing = _PLAN
    elif record.is_trial and record.attempts.reminded:
        closing = _TRIAL_REMINDER
    elif record.is_trial:
        closing = _TRIAL_GO_ON
    elif record.attempts.reminded:
        closing = _REMINDER
    else:
        closing = _GO_ON
    if record.work.summary:
        closing += f" {_ADDS_TO_SUMMARY}"
    paragraphs = [run_folder.describe_edit(folder.received_text, text), *news, closing]
    if record.attempts.steered:
        paragraphs.insert(0, _STEERED)
    return _join(paragraphs)


def describe_sandbox(has_overlays: bool) -> str:
    return _SANDBOX.format(folders=_PRIVATE_FOLDERS if has_overlays else _READ_ONLY_FOLDERS)


def lane_file(board: Board, task_file: TaskFile, resolved: ResolvedSettings) -> str:
    """LANE.md: what the run owns, what others own, and how to ask them for a change."""
    lanes = [lane for lane in load_config(board.layout).lanes.values() if lane != resolved.lane]
    others = [f"- lane {lane.name}: {_patterns(lane.owns)}" for lane in lanes]
    own_ids = [task_file.id]
    if task_file.record.step:  # Its parent holds the paths for it.
        own_ids.append(task_file.record.step.parent)
    for holder in board.holders():
        held = holder.patterns or sorted(holder.files)
        if held and holder.task not in own_ids and holder.repo == task_file.record.claim.repo:
            others.append(f"- task {holder.task}, at work now: {_patterns(held)}")
    own = _ownership(board.layout, task_file, resolved)
    how = _how_to_ask(board, task_file, resolved)
    return _join([own, "## Owned by others", "\n".join(others) or "Nothing.", "## How to ask", how])


def _how_to_ask(board: Board, task_file: TaskFile, resolved: ResolvedSettings) -> str:
    if not task_file.record.step:
        return _HOW_TO_ASK
    if not requests.may_file(board, task_file.id, resolved.settings):
        return _NO_FILING
    if load_config(board.layout).lanes:
        return f"{_HOW_A_TRIAL_ASKS} {_HOW_A_TRIAL_ASKS_A_LANE}"
    return _HOW_A_TRIAL_ASKS


def _filing(board: Board, task_file: TaskFile, resolved: ResolvedSettings) -> str:
    """A trial's rules leave this out, because an experiment may use up its `max_filed`."""
    if task_file.record.is_trial and requests.may_file(board, task_file.id, resolved.settings):
        return _FILING
    return ""


def _checks(task_file: TaskFile, resolved: ResolvedSettings) -> str:
    claim = task_file.record.claim
    commands = [command for command in dict.fromkeys([claim.queue_check, *claim.checks]) if command]
    if not commands or _is_read_only(task_file):
        return ""
    text = f"Your work must pass: {', '.join(map(markdown.inline, commands))}"
    if resolved.settings.runner != "local":
        text += _ELSEWHERE
    elif task_file.record.is_trial:
        text += "\n`mdfleet check` runs that on your work in a clean checkout. It does not run the metric."
    return text


def _commit_subject(task_file: TaskFile, resolved: ResolvedSettings) -> str:
    template = resolved.settings.commit_message
    if _is_read_only(task_file) or task_file.record.is_trial:
        return ""
    if template:
        return _SUBJECT_FORM.format(example=markdown.inline(sample_subject(template)))
    if task_file.record.follow_up:
        return ""  # Its own part of the prompt asks for a subject.
    return _UNTITLED if task_file.task.title == task_file.id else ""


def _ownership(layout: Layout, task_file: TaskFile, resolved: ResolvedSettings) -> str:
    settings = resolved.settings
    owns = task_file.record.claim.owns
    if _is_read_only(task_file):
        lines = ["Change nothing in the repository."]
    elif owns:
        lines = [f"You own, and may change only: {_patterns(owns)}"]
    else:
        lines = ["You own each file from your first write to it, unless another task holds it."]
    if settings.shared and not _is_read_only(task_file) and not task_file.record.is_trial:
        lines.append(f"Anyone may change: {_patterns(settings.shared)}")
    if settings.protected:
        lines.append(f"No agent may change: {_patterns(settings.protected)}")
    if load_config(layout).lanes and not task_file.record.step:
        lines.append(_OTHER_LANES)
    if resolved.lane:
        lines += _lane_advice(layout, resolved.lane)
    return "# Ownership\n\n" + "\n".join(lines)


def _lane_advice(layout: Layout, lane: Lane) -> list[str]:
    lines = [f"\n## Lane {lane.name}\n", lane.text]
    memory = files.read_text(layout.lane_memory(lane.name)).strip().splitlines()
    if memory:
        lines += ["\nLearned by earlier tasks in this lane:", *memory[-_LANE_MEMORY:]]
    lines.append("\nPass on a lasting fact to later tasks in this lane with `mdfleet remember 'fact'`.")
    return lines


def _dependencies(board: Board, task_file: TaskFile) -> str:
    lines = []
    for task_id in task_file.task.depends_on[:30]:
        finished = board.get(task_id)
        summary = board.record(task_id).whole_summary or (finished.task.title if finished else "done")
        lines.append(f"- {task_id}: {words.one_line(summary, 1000)}")
    if not lines:
        return ""
    return "# Finished before this task\n\n" + "\n".join(lines)


def _notes(folder: RunFolder, record: Record) -> Iterator[str]:
    for name in run_folder.NOTE_FILES:
        note = folder.read(name).strip()
        if note and record.is_trial and name == knowledge.FILE_NAME:
            yield f"# The experiment's {name} so far\n\n{markdown.code(_both_ends(note), 'markdown')}"
            if len(note) > knowledge.LIMIT - knowledge.LIMIT_PER_TRIAL:
                yield _OLDER_KNOWLEDGE
        elif note:
            yield f"# Your {name} so far\n\n{words.shorten(note, _NOTE_LIMIT)}"


def _both_ends(note: str) -> str:
    """Only the user's lines can take the knowledge over its limit. They are at its top, and the newest at its end."""
    if len(note) <= knowledge.LIMIT:
        return note
    newest = words.tail(note, knowledge.LIMIT_PER_TRIAL)
    return f"{words.shorten(note, knowledge.LIMIT - len(newest))}\n{newest}"


def _earlier_work(record: Record) -> Iterator[str]:
    if record.workflow.finished and not record.follow_up:
        yield "The worktree holds the work that was chosen for this task. Go on from it."
    elif record.work.commit:
        yield "An earlier run began this task. Its work is in the worktree."
    if record.work.summary and record.work.commit:
        yield f"{_ADDS_TO_SUMMARY} The earlier summary reads:\n\n{markdown.quote(record.work.summary, 4000)}"


def _is_read_only(task_file: TaskFile) -> bool:
    return task_file.record.step is not None and task_file.record.step.read_only


def _patterns(patterns: Sequence[str]) -> str:
    return words.listing(map(markdown.inline, patterns), 40)


def _join(paragraphs: Sequence[str]) -> str:
    return "\n\n".join(filter(None, paragraphs)) + "\n"
