"""The text of a trial's task: the user's instructions, how a trial works and is judged, and any idea for it.

What changes during the night is added when the trial's run starts; see `digest.py` and `runs/trial_run.py`.
"""

from __future__ import annotations

from mdfleet import words
from mdfleet.model import frontmatter, markdown, needs
from mdfleet.model.experiment import Experiment
from mdfleet.model.task import SCHEMA
from mdfleet.model.tracking import FASTER, SIMPLER, Preference
from mdfleet.store.notes import ideas, knowledge
from mdfleet.store.notes.ideas import Idea
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.shared_state import experiment_keys
from mdfleet.workflows.experiment.state import ExperimentState
from mdfleet.workflows.experiment.trials import idea_queue

_ANALYSE = """\
Study the code, the best run's output and what was tried. The worktree holds the best version so far. Do not repeat an \
idea that failed."""
_CHOOSE = "Choose one hypothesis."
_ANNOUNCE = """\
Other trials run beside you, so claim it before you edit: write it as the first line of PLAN.md in your run folder, \
then run `mdfleet inbox`, which prints what they are trying. If one of them had the same idea first, choose another."""
_CHANGE = "Make the smallest change that tests it."
_LEARN = f"""\
Append to {knowledge.FILE_NAME} in your run folder what later trials should know: a few lines that you have checked, \
about the data, the code and what fails. mdfleet records your hypothesis and score itself. New lines are passed on, \
up to {knowledge.LIMIT_PER_TRIAL:,} characters, whether or not your change is kept."""
_SUGGEST = f"""\
If you have other ideas worth a trial, write up to {ideas.MOST_PER_TRIAL} to {ideas.FILE_NAME} in your run folder, one \
on each line. Each is given to a later trial."""
_HAND_IN = "Hand in your hypothesis with `mdfleet done`."
_QUESTIONS = """\
If only a person can settle something, `mdfleet ask 'question'` passes it on. It stops nothing, and the answer goes to \
later trials: go on with your best guess, and still end with `mdfleet done`."""

_USUAL_RULE = """\
Your change is kept if it is more likely than not to be {gain} on the best so far, allowing for the noise. When \
there is time, a close call is measured again and needs somewhat better than even odds. A small gain is worth having."""
_FAIR_PLAY = """\
Do not touch the scoring or the evaluation data, even in a file that you own: do not change how the score is computed \
or printed, or which samples it is computed on. Do not train on the samples that you are scored on, hard-code their \
answers or tune to a seed, and do not read or run any held-out test set. Studying the errors that the metric reports \
is fine."""
_REFUSAL = """\
A change to any file that you do not own is refused unmeasured. If a check or the metric fails, you get the error and \
one chance to mend it."""
_MAY_RUN = """\
You may run {metric} yourself, from the repository's root, to see that your change works. It takes about \
{duration}. Your own result does not count, and its `MDFLEET_SEED` is not one that mdfleet uses. If you see no \
gain, note that for later trials, and either hand the change in all the same or try one other idea."""
_LEFTOVERS = "Before you hand in, delete any file that it left and `git status` shows, other than `__pycache__`."
_ARTIFACTS = """\
What it writes to {patterns}, and `__pycache__`, is left out of your change, even if `git status` shows it. Delete \
any other file that it left and `git status` shows."""
_MAY_NOT_RUN = "Do not run the metric yourself: {why}."

_USERS_IDEA = "The user asks for this. Make it your hypothesis, unless it is only a rule for all trials to follow:"
_OTHERS_IDEA = """\
This was suggested by {source}, and no other trial gets it. Make it your hypothesis, unless the results below have \
since tried it or speak against it:"""


def build(context: WorkflowContext, state: ExperimentState, idea: Idea | None) -> str:
    keys = experiment_keys(context)
    parts = [
        _users_text(context),
        *idea_queue.describe_messages(context, state, idea),
        "## How this works",
        _list_steps(keys),
        _describe_own_runs(context, state),
        _QUESTIONS,
        "## How you are judged",
        _describe_judging(keys, state),
        _REFUSAL,
        _FAIR_PLAY,
        *_describe_idea(idea),
    ]
    return "\n\n".join(part for part in parts if part)


def why_metric_may_not_run(context: WorkflowContext, state: ExperimentState) -> str:
    """The result is empty if a trial's agent may run the metric."""
    wanted = experiment_keys(context).needs
    if context.resolved.settings.runner != "local":
        return "it is meant for the cluster, and other agents share this machine"
    if wanted:
        return f"it needs {needs.format_needs(wanted)}, which only mdfleet's own measurements are lent"
    # An agent's shell command may take as long as a check, and the trial needs time for its own work too.
    seconds = state.best.metric_seconds
    if seconds > min(context.resolved.settings.check_timeout, context.resolved.timeout / 2):
        return f"it takes {words.duration(seconds)}, which is more than this trial can spare"
    return ""


def _users_text(context: WorkflowContext) -> str:
    body = frontmatter.read_body(markdown.without_sections(context.parent.text()), SCHEMA).strip()
    first_line, _, rest = body.partition("\n")
    if first_line.strip() == f"# {context.parent.task.title}":
        return rest.strip()  # The trial's own heading has the title.
    return body


def _list_steps(keys: Experiment) -> str:
    choose = _CHOOSE
    if keys.parallel > 1:
        choose += f" {_ANNOUNCE}"
    steps = [_ANALYSE, choose, _CHANGE, _LEARN, _SUGGEST, _HAND_IN]
    return "\n".join(f"{number}. {step}" for number, step in enumerate(steps, start=1))


def _describe_own_runs(context: WorkflowContext, state: ExperimentState) -> str:
    why = why_metric_may_not_run(context, state)
    if why:
        return _MAY_NOT_RUN.format(why=why)
    leftovers = _LEFTOVERS
    artifacts = experiment_keys(context).artifacts
    if artifacts:
        leftovers = _ARTIFACTS.format(patterns=words.listing(map(markdown.inline, artifacts), 10))
    duration = words.duration(max(state.best.metric_seconds, 1))
    return f"{_MAY_RUN.format(metric=markdown.inline(state.rules.metric), duration=duration)} {leftovers}"


def _describe_judging(keys: Experiment, state: ExperimentState) -> str:
    sentences = [f"mdfleet runs {markdown.inline(state.rules.metric)} on your change; {state.direction} is better."]
    gain = "a gain"
    if keys.min_gain:
        gain += f" of at least {keys.min_gain:g}"
    if not state.noise:
        sentences.append(f"Your change is kept if it is {gain} on the best so far.")
    elif keys.confidence:
        sure = f"{100 * keys.confidence:g}% confidence"
        sentences.append(f"Your change is kept only if repeated measurements show, with {sure}, {gain} on the best.")
    else:
        sentences.append(_USUAL_RULE.format(gain=gain))
    if keys.limits:
        limits = ", ".join(markdown.inline(str(limit)) for limit in keys.limits)
        sentences.append(f"Whatever its score, it is discarded unless the values that the metric prints meet {limits}.")
    if keys.prefer:
        preferred = ", or failing a difference in that, ".join(map(_describe_preference, keys.prefer))
        sentences.append(f"A score that is as good as the best is enough if your version is {preferred}.")
    return " ".join(sentences)


def _describe_preference(preference: Preference) -> str:
    if preference.name == SIMPLER:
        return "simpler (it deletes more lines than it adds)"
    if preference.name == FASTER:
        return "clearly faster to measure"
    return str(preference)


def _describe_idea(idea: Idea | None) -> list[str]:
    if idea is None:
        return []
    introduction = _USERS_IDEA
    if idea.source:
        introduction = _OTHERS_IDEA.format(source=words.one_line(idea.source))
    return ["## The idea for this trial", introduction, markdown.quote(idea.text)]
