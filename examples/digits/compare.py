"""Compare mdfleet with a plain loop on the digits: python compare.py [SPLITS]

For each split of the data, run.sh runs the example's two nights. A plain loop then gets the same agent, and as many
runs of the metric as mdfleet used. It measures each idea once, on one seed, and keeps it if the number went up.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import scripted_agent
from scipy.stats import binomtest

HERE = Path(__file__).resolve().parent
PLAIN_SEED = 1  # mdfleet too gives this seed to each commit's first measurement.


def evaluate(project, *arguments):
    """Run eval.py, and return its output."""
    env = {**os.environ, "MDFLEET_SEED": str(PLAIN_SEED), "OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "eval.py", *arguments]
    return subprocess.run(command, cwd=project, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def accuracy(output):
    return float(output.split()[-1])


def wrong_images(output):
    return set(output.splitlines()[0].partition(":")[2].split())


def run_mdfleet(folder):
    """Return the project after both nights, the number of ideas that were tried, and the runs of the metric."""
    subprocess.run(["sh", HERE / "run.sh", folder], check=True, stdout=subprocess.DEVNULL)
    project = folder / "digits"
    state = json.loads((project / "queue/notes/digits/experiment.json").read_text())
    return project, state["hired"], state["measurements"]


def run_plain_loop(folder, measurements):
    """Return the project at its best version, and the number of ideas that were tried."""
    best, trial = folder / "best", folder / "trial"
    shutil.copytree(HERE / "project", best)
    best_score = accuracy(evaluate(best))
    hypotheses = []
    while 1 + len(hypotheses) < measurements:
        choice = scripted_agent.choose(best / "outputs", "\n".join(hypotheses))
        if not choice:
            break
        idea, hypothesis = choice
        hypotheses.append(hypothesis)
        shutil.copytree(best, trial, dirs_exist_ok=True)
        scripted_agent.apply(idea, trial / "model.py")
        score = accuracy(evaluate(trial))
        if score > best_score:
            best_score = score
            best, trial = trial, best
    return best, len(hypotheses)


def compare(folder, split):
    """Print one row of the table, and return the two holdout scores."""
    os.environ["DIGITS_SPLIT"] = str(split)
    ours, our_ideas, measurements = run_mdfleet(folder)
    plain, plain_ideas = run_plain_loop(folder, measurements)
    our_test, plain_test = evaluate(ours, "--test"), evaluate(plain, "--test")

    # Only the images on which the two models disagree say which is better. This is McNemar's exact test.
    only_ours = len(wrong_images(plain_test) - wrong_images(our_test))
    only_plain = len(wrong_images(our_test) - wrong_images(plain_test))
    p_value = 1.0
    if only_ours or only_plain:
        p_value = binomtest(only_ours, only_ours + only_plain).pvalue
    print(
        f"| {split} | {measurements} | {our_ideas}, {plain_ideas} | {accuracy(our_test):.4f} "
        f"| {accuracy(plain_test):.4f} | {only_ours}, {only_plain} | {p_value:.2f} |",
        flush=True,
    )
    return accuracy(our_test), accuracy(plain_test)


def main():
    splits = 1
    if len(sys.argv) > 1:
        splits = int(sys.argv[1])
    print("| Split | Measurements | Ideas: mdfleet, plain | mdfleet | Plain loop | Right only in: mdfleet, plain | p |")
    print("|---|---|---|---|---|---|---|", flush=True)
    scores = []
    for split in range(splits):
        with tempfile.TemporaryDirectory() as folder:
            scores.append(compare(Path(folder), split))
    ours, plain = map(fmean, zip(*scores, strict=True))
    print(f"| Mean | | | {ours:.4f} | {plain:.4f} | | |")


if __name__ == "__main__":
    main()
