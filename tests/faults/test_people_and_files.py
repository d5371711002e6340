"""A stateful property test that interleaves a user's file operations with the supervisor's steps.

The user types a unique word each time, which keeps the model small. The model holds the words that must still be on
the board, and the folder in which each file must end up according to the table in docs/tasks.md.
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
from mdfleet.store import answers
from mdfleet.store.audit import history
from support.fleet import STATES, FleetDriver, frontmatter, replace
from support.stepper import Stepper

SETTLE = 10
# Each task writes ID.txt. The paths of bee overlap those of ant and cat, so bee cannot run together with either.
OWNS = {"ant": ["ant*"], "bee": ["bee*", "ant*", "cat*"], "cat": ["cat*"], "dog": ["dog*"], "eel": []}
NAMES = st.sampled_from(list(OWNS))
PICKS = st.integers(0, 11)
GONE, UNKNOWN = "gone", "unknown"


def words_in(text):
    return set(re.findall(r"word\d+", text))


def pick(number, candidates):
    candidates = sorted(candidates)
    return candidates[number % len(candidates)] if candidates else None


def user_action(**arguments):
    """Make a Hypothesis rule that runs a user's action and then zero or more of the supervisor's steps."""

    def decorate(act):
        def step(self, then, **given):
            act(self, **given)
            for name in then:
                getattr(self, name)()

        step.__name__ = act.__name__
        after = [(), ("look",), ("come_to_rest",), ("come_to_rest", "look"), ("end_a_run",), ("end_a_run", "land")]
        return rule(then=st.sampled_from(after), **arguments)(step)

    return decorate


class UserAndSupervisor(RuleBasedStateMachine):
    def __init__(self, template, root, step_counts):
        super().__init__()
        self.fleet, self.step_counts = FleetDriver(root), step_counts
        shutil.copytree(template.repo, self.fleet.repo, dirs_exist_ok=True)
        self.fleet.git("update-index", "--refresh")
        self.fleet.configure(settle=SETTLE, max_concurrent=3)
        self.layout = Layout(self.fleet.queue)
        self.stepper, self.now = Stepper(self.layout), 0.0
        self.unused_words = (f"word{number}" for number in itertools.count())
        self.typed_words = set()  # Words that the user deletes or overwrites are removed.
        self.expected_state = {}  # This maps each task to the folder that it must end up in.
        self.buffers = {}  # This maps each path that is open in an editor to the editor's text.
        self.writers = {}  # This maps each path that is being written to its open file.
        self.landing_counts = Counter()

    # The model

    def files(self, *states):
        found = (path for state in states or STATES for path in (self.fleet.queue / state).glob("[!.]*.md"))
        return [path for path in found if path not in self.writers]

    def folders_of(self, task):
        return [state for state in STATES if self.fleet.file(task, state).exists()]

    def new_word(self):
        self.typed_words.add(word := next(self.unused_words))
        return word

    def expect(self, row, task, state):
        """Record a task's expected state. The table covers single actions, so a second action makes it unknown."""
        self.step_counts[row] += 1
        self.expected_state[task] = UNKNOWN if task in self.expected_state else state
        self.mark_unpredictable(f"{task}-2")

    def forget_words_in(self, path):
        if path.exists():
            self.typed_words -= words_in(path.read_text())

    def forget_buffers(self, task):
        """Close the task's editors. With two editors on one file the later save wins, with or without mdfleet."""
        self.buffers = {path: text for path, text in self.buffers.items() if path.stem != task}

    def is_new(self, task):
        return (
            not self.folders_of(task) and task not in self.expected_state and not self.stepper.board.record(task).state
        )

    def task_text(self, task):
        return frontmatter({"paths": OWNS[task]} if OWNS[task] else {}) + f"# {task}\n\n{self.new_word()}\n"

    @initialize(stages=st.lists(st.sampled_from(["running", "ask", "done", "landed"]), min_size=2, max_size=3))
    def begin_midway(self, stages):
        for task, stage in zip(("ant", "cat", "eel"), stages, strict=False):
            self.drop_a_whole_file(task=task, then=())
            self.look()
            if stage != "running":
                self.stepper.end(task, "ask" if stage == "ask" else "done")
            if stage == "landed":
                self.land()
        self.expected_state.clear()

    # The user's actions

    @user_action(task=NAMES)
    def drop_a_whole_file(self, task):
        if self.is_new(task):
            replace(self.fleet.file(task, "todo"), self.task_text(task))
            self.expect("drop", task, "todo")

    @user_action(task=NAMES)
    def begin_or_finish_writing(self, task):
        path = self.fleet.file(task, "todo")
        if writer := self.writers.pop(path, None):
            with writer:
                writer.write(f"{self.new_word()}\n")
            self.expect("write slowly", task, "todo")
        elif self.is_new(task):
            self.writers[path] = path.open("w", buffering=1)
            self.writers[path].write(self.task_text(task))

    @user_action(task=NAMES)
    def type_with_autosave(self, task):
        if self.is_new(task):
            (path := self.fleet.file(task, "todo")).touch()
            self.look()
            self.look(1)
            path.write_text(self.task_text(task))
            self.expect("autosave", task, "todo")
            self.look()
            self.look(SETTLE - 1)
            assert path.exists(), "it started before it had been quiet for `settle`"

    @user_action(number=PICKS, in_place=st.booleans())
    def type_at_the_end(self, number, in_place):
        if path := pick(number, self.files("todo", "doing", "blocked")):
            text = f"{path.read_text()}{self.new_word()}\n"
            path.write_text(text) if in_place else replace(path, text)
            self.forget_buffers(path.stem)
            asked = path.parent.name == "blocked" and markdown.question_and_answer(text)[1]
            self.expect("answer" if asked else "edit", path.stem, "todo" if asked else path.parent.name)

    @user_action(number=PICKS)
    def answer_by_command(self, number):
        if (path := pick(number, self.files("blocked"))) and path.stem not in self.expected_state:
            answers.answer(self.stepper.board, self.stepper.board.require(path.stem), self.new_word(), "ada")

    @user_action(number=PICKS, to=st.sampled_from(["todo", "blocked", "done"]))
    def move(self, number, to):
        if (path := pick(number, self.files())) and not self.fleet.file(path.stem, to).exists():
            marked_by_hand = path.parent.name == "done" and "## Evidence" not in path.read_text()
            path.rename(self.fleet.file(path.stem, to))
            self.forget_buffers(path.stem)
            answered = to == "blocked" and not self.stepper.board.record(path.stem).state
            self.expect(f"move to {to}", path.stem, UNKNOWN if answered or marked_by_hand else to)

    @user_action(number=PICKS)
    def delete(self, number):
        if path := pick(number, self.files()):
            self.forget_words_in(path)
            path.unlink()
            self.expect("delete", path.stem, GONE)

    @user_action(number=PICKS, task=NAMES)
    def rename(self, number, task):
        path = pick(number, self.files("todo", "doing"))
        if path and "paths" not in path.read_text() and self.is_new(task):
            path.rename(path.with_stem(task))
            self.expect("rename", path.stem, GONE)
            self.expect("rename", task, "todo")

    @user_action(number=PICKS)
    def open_in_an_editor(self, number):
        if path := pick(number, self.files("todo", "doing", "blocked")):
            self.forget_buffers(path.stem)
            self.buffers[path] = path.read_text()

    @user_action(number=PICKS)
    def save_the_editors_buffer(self, number):
        if path := pick(number, self.buffers.keys() - self.writers.keys()):
            late = not path.exists() and self.folders_of(path.stem)
            self.forget_words_in(path)
            self.buffers[path] += f"{self.new_word()}\n"
            replace(path, self.buffers[path])
            self.expect("late save" if late else "edit", path.stem, UNKNOWN)

    @user_action(number=PICKS, same=st.booleans())
    def drop_a_finished_tasks_name(self, number, same):
        path = pick(number, [path for path in self.files("done") if path.stem in OWNS])
        if path and path.stem not in self.expected_state and self.folders_of(task := path.stem) == ["done"]:
            replace(
                self.fleet.file(task, "todo"),
                markdown.without_sections(path.read_text()) if same else self.task_text(task),
            )
            self.expect("echo" if same else "namesake", task, "done")
            if self.is_new(f"{task}-2"):
                self.expect("second", f"{task}-2", "blocked" if same else "todo")

    # The supervisor's steps

    @rule(after=st.sampled_from([0, 0, 2, SETTLE + 1]))
    def look(self, after=0):
        self.now += after + 0.001
        for run in self.stepper.look(self.now):
            self.step_counts["start"] += 1
            assert len(self.stepper.runs) <= 3
            self.mark_unpredictable(run.task_file.id)
        for task in self.stepper.runs.keys() & self.expected_state.keys():
            if self.expected_state[task] == "todo":
                self.mark_unpredictable(task)

    def mark_unpredictable(self, task):
        if task in self.expected_state:
            self.expected_state[task] = UNKNOWN

    @rule(number=PICKS, ending=st.sampled_from(["done", "done", "ask"]))
    def end_a_run(self, number=0, ending="done"):
        if task := pick(number, self.stepper.runs):
            self.stepper.end(task, ending)
            self.mark_unpredictable(task)
            self.step_counts[ending] += 1

    @rule()
    def land(self):
        board = self.stepper.board
        waiting = [holder.task for holder in board.holders() if holder.phase is Phase.LANDING]
        self.stepper.land()
        for task in waiting:
            self.mark_unpredictable(task)
            if board.record(task).state is State.DONE:
                self.step_counts["land"] += 1
                self.landing_counts[task] += bool(board.record(task).landing.commit)
                agent_words = words_in((self.fleet.repo / f"{task}.txt").read_text())
                assert words_in(self.fleet.text(task)) <= agent_words, "it landed before the agent had heard of an edit"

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
        for task, state in self.expected_state.items():
            if state != UNKNOWN and self.fleet.file(task, "todo") not in self.writers:
                assert self.folders_of(task) == ([] if state == GONE else [state]), task
                self.step_counts["promise"] += 1
        self.expected_state.clear()
        for path in self.files("doing", "blocked"):
            record = self.stepper.board.record(path.stem)
            assert record.state == path.parent.name or (not record.state and path.parent.name == "blocked")
            assert record.question.kind is not Block.BROKEN

    # Invariants

    @invariant()
    def nothing_typed_is_lost(self):
        assert self.typed_words <= words_in("\n".join(path.read_text() for path in [*self.files(), *self.writers]))

    @invariant()
    def a_file_that_is_being_written_is_left_alone(self):
        assert all(path.exists() for path in self.writers)

    @invariant()
    def no_path_has_two_holders(self):
        running = [run.resolved.owns for run in self.stepper.runs.values()]
        locked = [holder.patterns for holder in self.stepper.board.holders()]
        for owners in (running, locked):
            assert set(Counter(itertools.chain(*owners)).values()) <= {1}

    def teardown(self):
        try:
            if not sys.exception():  # A failure here would hide the first failure.
                self.come_to_rest()
                self.assert_audit_trail_matches_the_board()
        finally:
            for writer in self.writers.values():
                writer.close()

    def assert_audit_trail_matches_the_board(self):
        """The audit log must end in each file's current folder, and the last commit must hold each file's text."""
        history.commit(self.stepper.board)
        assert self.fleet.git("status", "--porcelain", "--", *STATES, cwd=self.fleet.queue) == ""
        trail = re.sub(r"(?m)^Mdfleet-Event: .*\n?", "", self.fleet.audit())
        for path in self.files():
            task = path.stem
            moves = rf"^{task}: .*?(?:→ (\w+)\)|dropped into (\w+)/)"
            # Events about a copy of the file leave the task in its folder.
            copies = rf"^{task}: (?:renamed|merged|deleted)|dropped as {task}\.md"
            matches = re.findall(f"(?m){moves}|{copies}", trail)
            assert matches, f"the trail does not know {task}"
            assert "".join(matches[-1]) in (path.parent.name, ""), "\n".join(re.findall(rf".*\b{task}[:.].*", trail))
        assert Counter(self.fleet.landed()) == +self.landing_counts


@pytest.mark.slow
def test_any_order_of_user_actions_and_supervisor_steps_keeps_the_invariants(
    template, tmp_path, monkeypatch, record_property
):
    monkeypatch.setattr(finalize, "SAVE_GRACE", 0)  # No save is ever in progress between two steps.
    step_counts, roots = Counter(), (tmp_path / str(number) for number in itertools.count())
    length = settings(max_examples=40 if os.environ.get("SOAK") else 4, stateful_step_count=50)
    run_state_machine_as_test(lambda: UserAndSupervisor(template, next(roots), step_counts), settings=length)
    record_property("steps", ", ".join(f"{count} {step}" for step, count in sorted(step_counts.items())))
    assert step_counts["start"] and step_counts["land"] and step_counts["promise"]
