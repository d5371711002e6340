"""Whatever people do with files, in any order with the supervisor's steps: a stateful property test.

Each thing that the person types is a new word, so the model is small: the words that must still be on the board, and
where the table in docs/tasks.md promises that each file will come to rest.
"""

import itertools
import os
import re
import shutil
import sys
from collections import Counter

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from mdfleet.config.layout import Layout
from mdfleet.model import markdown
from mdfleet.model.states import Block, Phase, State
from mdfleet.runs import finalize
from mdfleet.store import actions
from mdfleet.store.audit import history
from support.fleet import STATES, FleetDriver, frontmatter, replace
from support.stepper import Stepper

SETTLE = 10
# Each task writes ID.txt, so the second may run beside neither of its neighbours.
OWNS = {"ant": ["ant*"], "bee": ["bee*", "ant*", "cat*"], "cat": ["cat*"], "dog": ["dog*"], "eel": []}
NAMES = st.sampled_from(list(OWNS))
PICKS = st.integers(0, 11)
GONE, UNKNOWN = "gone", "unknown"


def words_in(text):
    return set(re.findall(r"word\d+", text))


def pick(number, candidates):
    candidates = sorted(candidates)
    return candidates[number % len(candidates)] if candidates else None


def action(**arguments):
    """A rule for something that a person does, after which the supervisor is slow, quick or thorough."""

    def decorate(act):
        def step(self, then, **given):
            act(self, **given)
            for name in then:
                getattr(self, name)()

        step.__name__ = act.__name__
        after = [(), ("look",), ("come_to_rest",), ("come_to_rest", "look"), ("end_a_run",), ("end_a_run", "land")]
        return rule(then=st.sampled_from(after), **arguments)(step)

    return decorate


class People(RuleBasedStateMachine):
    def __init__(self, template, root, seen):
        super().__init__()
        self.fleet, self.seen = FleetDriver(root), seen
        shutil.copytree(template.repo, self.fleet.repo, dirs_exist_ok=True)
        self.fleet.git("update-index", "--refresh")
        self.fleet.configure(settle=SETTLE, max_concurrent=3)
        self.layout = Layout(self.fleet.queue)
        self.stepper, self.now = Stepper(self.layout), 0.0
        self.fresh = (f"word{number}" for number in itertools.count())
        self.typed = set()  # and not since deleted or overwritten by the person
        self.promised = {}  # by task: its folder once all has settled
        self.buffers = {}  # an editor's text, by the path that it was opened at
        self.writers = {}  # open files, by path
        self.finishes = Counter()

    # The model

    def files(self, *states):
        found = (path for state in states or STATES for path in (self.fleet.queue / state).glob("[!.]*.md"))
        return [path for path in found if path not in self.writers]

    def places(self, task):
        return [state for state in STATES if self.fleet.file(task, state).exists()]

    def word(self):
        self.typed.add(word := next(self.fresh))
        return word

    def promise(self, row, task, state):
        """The table speaks of one action at a time. After two, only the invariants hold."""
        self.seen[row] += 1
        self.promised[task] = UNKNOWN if task in self.promised else state
        self.unpredictable(f"{task}-2")

    def destroy(self, path):
        if path.exists():
            self.typed -= words_in(path.read_text())

    def forget_buffers(self, task):
        """Of two editors on one file the later save wins, as it would without mdfleet."""
        self.buffers = {path: text for path, text in self.buffers.items() if path.stem != task}

    def is_new(self, task):
        return not self.places(task) and task not in self.promised and not self.stepper.board.record(task).state

    def compose(self, task):
        return frontmatter({"paths": OWNS[task]} if OWNS[task] else {}) + f"# {task}\n\n{self.word()}\n"

    @initialize(stages=st.lists(st.sampled_from(["running", "ask", "done", "landed"]), min_size=2, max_size=3))
    def begin_midway(self, stages):
        for task, stage in zip(("ant", "cat", "eel"), stages, strict=False):
            self.drop_a_whole_file(task=task, then=())
            self.look()
            if stage != "running":
                self.stepper.end(task, "ask" if stage == "ask" else "done")
            if stage == "landed":
                self.land()
        self.promised.clear()

    # What a person does

    @action(task=NAMES)
    def drop_a_whole_file(self, task):
        if self.is_new(task):
            replace(self.fleet.file(task, "todo"), self.compose(task))
            self.promise("drop", task, "todo")

    @action(task=NAMES)
    def begin_or_finish_writing(self, task):
        path = self.fleet.file(task, "todo")
        if writer := self.writers.pop(path, None):
            with writer:
                writer.write(f"{self.word()}\n")
            self.promise("write slowly", task, "todo")
        elif self.is_new(task):
            self.writers[path] = path.open("w", buffering=1)
            self.writers[path].write(self.compose(task))

    @action(task=NAMES)
    def type_with_autosave(self, task):
        if self.is_new(task):
            (path := self.fleet.file(task, "todo")).touch()
            self.look()
            self.look(1)
            path.write_text(self.compose(task))
            self.promise("autosave", task, "todo")
            self.look()
            self.look(SETTLE - 1)
            assert path.exists(), "it started before it had been quiet for `settle`"

    @action(number=PICKS, in_place=st.booleans())
    def type_at_the_end(self, number, in_place):
        if path := pick(number, self.files("todo", "doing", "blocked")):
            text = f"{path.read_text()}{self.word()}\n"
            path.write_text(text) if in_place else replace(path, text)
            self.forget_buffers(path.stem)
            asked = path.parent.name == "blocked" and markdown.question_and_answer(text)[1]
            self.promise("answer" if asked else "edit", path.stem, "todo" if asked else path.parent.name)

    @action(number=PICKS)
    def answer_by_command(self, number):
        if (path := pick(number, self.files("blocked"))) and path.stem not in self.promised:
            actions.answer(self.stepper.board, self.stepper.board.require(path.stem), self.word(), "ada")

    @action(number=PICKS, to=st.sampled_from(["todo", "blocked", "done"]))
    def move(self, number, to):
        if (path := pick(number, self.files())) and not self.fleet.file(path.stem, to).exists():
            marked_by_hand = path.parent.name == "done" and "## Evidence" not in path.read_text()
            path.rename(self.fleet.file(path.stem, to))
            self.forget_buffers(path.stem)
            answered = to == "blocked" and not self.stepper.board.record(path.stem).state
            self.promise(f"move to {to}", path.stem, UNKNOWN if answered or marked_by_hand else to)

    @action(number=PICKS)
    def delete(self, number):
        if path := pick(number, self.files()):
            self.destroy(path)
            path.unlink()
            self.promise("delete", path.stem, GONE)

    @action(number=PICKS, task=NAMES)
    def rename(self, number, task):
        path = pick(number, self.files("todo", "doing"))
        if path and "paths" not in path.read_text() and self.is_new(task):
            path.rename(path.with_stem(task))
            self.promise("rename", path.stem, GONE)
            self.promise("rename", task, "todo")

    @action(number=PICKS)
    def open_in_an_editor(self, number):
        if path := pick(number, self.files("todo", "doing", "blocked")):
            self.forget_buffers(path.stem)
            self.buffers[path] = path.read_text()

    @action(number=PICKS)
    def save_the_editors_buffer(self, number):
        if path := pick(number, self.buffers.keys() - self.writers.keys()):
            late = not path.exists() and self.places(path.stem)
            self.destroy(path)
            self.buffers[path] += f"{self.word()}\n"
            replace(path, self.buffers[path])
            self.promise("late save" if late else "edit", path.stem, UNKNOWN)

    @action(number=PICKS, same=st.booleans())
    def drop_a_finished_tasks_name(self, number, same):
        path = pick(number, [path for path in self.files("done") if path.stem in OWNS])
        if path and path.stem not in self.promised and self.places(task := path.stem) == ["done"]:
            replace(
                self.fleet.file(task, "todo"),
                markdown.without_sections(path.read_text()) if same else self.compose(task),
            )
            self.promise("echo" if same else "namesake", task, "done")
            if self.is_new(f"{task}-2"):
                self.promise("second", f"{task}-2", "blocked" if same else "todo")

    # What the supervisor does

    @rule(after=st.sampled_from([0, 0, 2, SETTLE + 1]))
    def look(self, after=0):
        self.now += after + 0.001
        for run in self.stepper.look(self.now):
            self.seen["start"] += 1
            assert len(self.stepper.runs) <= 3
            self.unpredictable(run.task_file.id)
        for task in self.stepper.runs.keys() & self.promised.keys():
            if self.promised[task] == "todo":
                self.unpredictable(task)

    def unpredictable(self, task):
        if task in self.promised:
            self.promised[task] = UNKNOWN

    @rule(number=PICKS, ending=st.sampled_from(["done", "done", "ask"]))
    def end_a_run(self, number=0, ending="done"):
        if task := pick(number, self.stepper.runs):
            self.stepper.end(task, ending)
            self.unpredictable(task)
            self.seen[ending] += 1

    @rule()
    def land(self):
        board = self.stepper.board
        waiting = [holder.task for holder in board.holders() if holder.phase is Phase.LANDING]
        self.stepper.land()
        for task in waiting:
            self.unpredictable(task)
            if board.record(task).state is State.DONE:
                self.seen["land"] += 1
                self.finishes[task] += bool(board.record(task).landing.commit)
                heard = words_in((self.fleet.repo / f"{task}.txt").read_text())
                assert words_in(self.fleet.text(task)) <= heard, "it landed before the agent had heard of an edit"

    @rule()
    def restart(self):
        self.stepper = Stepper(self.layout)
        shutil.rmtree(self.layout.cache, ignore_errors=True)

    @rule()
    def commit_the_trail(self):
        history.commit(self.stepper.board, self.stepper.reconciler.unsettled)

    @rule()
    def come_to_rest(self):
        for _ in range(3):
            for task in self.stepper.called_off():
                self.stepper.end(task)
            for after in (0.001, SETTLE + 1):
                self.now += after
                self.stepper.look(self.now, start=False)
        assert not self.stepper.reconciler.pending or self.writers
        kept = self.stepper.clean_up()
        tasks = Counter(path.stem for path in self.files())
        assert set(tasks.values()) <= {1}, "a task has two files"
        assert set(kept) <= {*tasks, *(path.stem for path in self.writers)}, "a task that is gone keeps its run folder"
        for task, state in self.promised.items():
            if state != UNKNOWN and self.fleet.file(task, "todo") not in self.writers:
                assert self.places(task) == ([] if state == GONE else [state]), task
                self.seen["promise"] += 1
        self.promised.clear()
        for path in self.files("doing", "blocked"):
            record = self.stepper.board.record(path.stem)
            assert record.state == path.parent.name or (not record.state and path.parent.name == "blocked")
            assert record.question.kind is not Block.BROKEN

    # What always holds

    @invariant()
    def nothing_typed_is_lost(self):
        assert self.typed <= words_in("\n".join(path.read_text() for path in [*self.files(), *self.writers]))

    @invariant()
    def a_file_that_is_being_written_is_left_alone(self):
        assert all(path.exists() for path in self.writers)

    @invariant()
    def no_path_has_two_holders(self):
        at_work = [run.resolved.owns for run in self.stepper.runs.values()]
        holding = [holder.patterns for holder in self.stepper.board.holders()]
        for owners in (at_work, holding):
            assert set(Counter(itertools.chain(*owners)).values()) <= {1}

    def teardown(self):
        try:
            if not sys.exception():  # or this would hide the first failure
                self.come_to_rest()
                self.the_trail_matches_the_board()
        finally:
            for writer in self.writers.values():
                writer.close()

    def the_trail_matches_the_board(self):
        """Replaying its lines gives each file's folder, and its last commit holds each file's text."""
        history.commit(self.stepper.board)
        assert self.fleet.git("status", "--porcelain", "--", *STATES, cwd=self.fleet.queue) == ""
        trail = re.sub(r"(?m)^Mdfleet-Event: .*\n?", "", self.fleet.audit())
        for path in self.files():
            task = path.stem
            moves = rf"^{task}: .*?(?:→ (\w+)\)|dropped into (\w+)/)"
            copies = rf"^{task}: (?:renamed|merged|deleted)|dropped as {task}\.md"  # these leave the task where it was
            told = re.findall(f"(?m){moves}|{copies}", trail)
            assert told, f"the trail does not know {task}"
            assert "".join(told[-1]) in (path.parent.name, ""), "\n".join(re.findall(rf".*\b{task}[:.].*", trail))
        assert Counter(self.fleet.landed()) == +self.finishes


@pytest.mark.slow
def test_any_order_of_peoples_actions_and_the_supervisors_steps(template, tmp_path, monkeypatch, record_property):
    monkeypatch.setattr(finalize, "SAVE_GRACE", 0)  # no editor is midway through a save between two steps
    seen, roots = Counter(), (tmp_path / str(number) for number in itertools.count())
    length = settings(max_examples=40 if os.environ.get("SOAK") else 4, stateful_step_count=50)
    run_state_machine_as_test(lambda: People(template, next(roots), seen), settings=length)
    record_property("steps", ", ".join(f"{count} {step}" for step, count in sorted(seen.items())))
    assert seen["start"] and seen["land"] and seen["promise"]
