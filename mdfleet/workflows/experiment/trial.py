"""Judging one trial's submitted work: the gate, the check, one measurement, and for a gain its confirmation."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.usage import totals
from mdfleet.store.reader import TaskFile
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import measurer, report
from mdfleet.workflows.experiment.ledger import Ledger, keys_of
from mdfleet.workflows.experiment.score import Crash
from mdfleet.workflows.experiment.state import Row, TrialStatus

MAX_REDOS = 2
_REDO = "Your change is a gain, but conflicts with one that was kept meanwhile. Make it again on top of that."


def unmeasured(context: WorkflowContext, member: TaskFile, number: int, status: TrialStatus, note: str = "") -> Row:
    """A trial's row as it stands before any measurement. Its work gets a commit, and a ref to keep that."""
    record, commit = member.record, ""
    hypothesis = words.one_line(record.work.summary, 300)
    if record.work.commit:
        commit = context.repo.scratch_commit(
            f"{record.work.commit}^{{tree}}", [f"{record.work.commit}^"], _subject(number, hypothesis)
        )
        context.repo.set_ref(report.trial_ref(context, number), commit)
    seconds = sum(run.seconds for run in record.runs)
    return Row(number, commit, status, hypothesis, (), seconds, totals(record.runs).cost_usd, words.one_line(note, 400))


def judge(context: WorkflowContext, ledger: Ledger, member: TaskFile, number: int) -> None:
    """Adds the trial's row, or sends it back if it is a gain that conflicts with one kept meanwhile."""
    _Trial(context, ledger, member, number).judge()


class _Trial:
    def __init__(self, context: WorkflowContext, ledger: Ledger, member: TaskFile, number: int) -> None:
        self._context, self._ledger, self._member, self._state = context, ledger, member, ledger.state
        self._began = time.monotonic()
        self._min_gain = keys_of(context).min_gain
        self._redos = self._state.redos.get(str(number), 0)
        self._row = unmeasured(context, member, number, TrialStatus.DISCARD)
        self._base = context.repo.resolve(f"{self._row.commit}^") or ""
        self._where = ""  # for the note, once its commit is no longer the agent's own

    def judge(self) -> None:
        if not self._context.repo.changes(self._base, self._row.commit):
            self._end(TrialStatus.DISCARD, "it changed nothing")
        # `shared` files are no exception here: they could be what measures the result.
        elif objection := self._context.objection(self._base, self._row.commit, shared=()):
            self._end(TrialStatus.REFUSED, objection)
        else:
            try:
                with measurer.take(self._context, self._state.rules, self._row.trial, self._redos) as at:
                    self._measure(at)
            except Crash as crash:
                self._row = replace(self._row, samples=())
                last_words = words.tail(crash.output, 200).removeprefix("…\n")
                self._end(TrialStatus.CRASH, ": ".join(filter(None, [crash.why + self._where, last_words])))

    def _measure(self, at: measurer.Measurer) -> None:
        at.check(self._row.commit)
        first = at.sample(self._row.commit)
        self._row = replace(self._row, samples=[first])
        if not self._state.judge(self._min_gain, at=self._base).promising(first):
            self._end(TrialStatus.DISCARD, "no gain" if not self._min_gain else f"no gain of {self._min_gain:g}")
            return
        with self._ledger.turn:
            if self._state.kept[-1].commit == self._base:
                self._confirm(at, known=first)
            elif self._stack():
                at.check(self._row.commit)
                self._confirm(at, known=None)

    def _stack(self) -> bool:
        """Lay the work on a best that is newer than its base. False if that ends the matter."""
        repo, row, best = self._context.repo, self._row, self._state.kept[-1].commit
        merge = repo.apply(row.commit, best)
        if merge.conflicts and self._redos < MAX_REDOS and not self._state.stopped:
            self._send_back(best)
        elif merge.conflicts:
            self._end(TrialStatus.DISCARD, "it looked like a gain, but conflicts with one kept meanwhile")
        elif not repo.changes(best, merge.tree):
            self._end(TrialStatus.DISCARD, "another trial made the same change first")
        else:
            stacked = repo.scratch_commit(merge.tree, [best], _subject(row.trial, row.hypothesis))
            repo.set_ref(f"{report.trial_ref(self._context, row.trial)}-stacked", stacked)
            self._row, self._where = replace(row, commit=stacked), " on top of the new best"
            return True
        return False

    def _confirm(self, at: measurer.Measurer, known: float | None) -> None:
        keep, samples = self._state.judge(self._min_gain).confirm(partial(at.sample, self._row.commit), known)
        self._row = replace(self._row, samples=samples)
        if keep:
            self._end(TrialStatus.KEEP, "", at.output)
        else:
            self._end(TrialStatus.DISCARD, f"no clear gain when measured again{self._where}")

    def _send_back(self, best: str) -> None:
        with self._ledger.lock:  # so that the loop never sees it still submitted once this thread has ended
            self._state.redos[str(self._row.trial)] = self._redos + 1
            self._ledger.save(self._context)
            state, row = self._state, self._row
            told = (
                f"The worktree now holds that new best, which scores {state.shown(state.kept[-1])}. "
                f"Your hypothesis was: {markdown.escape(row.hypothesis)}\n\n"
                + markdown.code(words.shorten(self._context.repo.diff(self._base, row.commit), 20_000), "diff")
            )
            self._context.start_over(self._member, best, _REDO, told)

    def _end(self, status: TrialStatus, note: str, output: str = "") -> None:
        seconds = round(self._row.seconds + time.monotonic() - self._began, 2)
        row = replace(self._row, status=status, note=words.one_line(note, 400), seconds=seconds)
        self._ledger.add(self._context, row, output)


def _subject(number: int, hypothesis: str) -> str:
    return f"Trial {number}: {hypothesis}"
