"""Experiments for tests. The score is the sum of the numbers in gains/, and each measurement leaves a line in $OUT."""

import csv

METRIC = 'echo "$MDFLEET_TRIAL $MDFLEET_SEED" >> "$OUT/measured"; awk \'{ n += $1 } END { print n }\' gains/*'


def drop(fleet, *trials, task="tune", text="", **keys):
    """File an experiment whose trial N runs the Nth script and has the hypothesis "Idea N".

    In a script, `gain 5` adds 5 to the score. A key that is None is left out of the task.
    """
    if not (fleet.repo / "gains").exists():
        fleet.commit({"gains/start": "100\n"})
    cases = "\n".join(f"{number}) {script};;" for number, script in enumerate(trials, 1))
    script = f"""
        gain() {{ echo "$1" > "gains/$MDFLEET_TASK"; }}
        case $MDFLEET_TRIAL in
        {cases}
        esac
        mdfleet done "${{idea:-Idea $MDFLEET_TRIAL}}"
        """
    defaults = {"metric": METRIC, "goal": "max", "paths": ["gains/**"], "trials": len(trials)}
    keys = {key: value for key, value in (defaults | keys).items() if value is not None}
    fleet.drop(task, script, text, **keys)


def results(fleet, task="tune"):
    """The rows of results.tsv. Row N is trial N, once all trials have finished."""
    path = fleet.queue / "notes" / task / "results.tsv"
    if not path.exists():
        return []
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def verdicts(fleet, task="tune"):
    return [f"{row['status']} {row['metric']}".strip() for row in results(fleet, task)]


def report(fleet, task="tune"):
    return (fleet.queue / "notes" / task / "report.md").read_text()


def measured(fleet):
    """The trial and the seed of each run of the metric."""
    return [tuple(map(int, line.split())) for line in (fleet.out / "measured").read_text().splitlines()]


def score(fleet, branch="main"):
    return sum(map(int, fleet.git("grep", "-h", "", branch, "--", "gains").split()))


def check_worktrees(fleet):
    """The existing worktrees for checks and measurements."""
    return [line for line in fleet.git("worktree", "list").splitlines() if "/check-" in line]
