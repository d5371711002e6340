"""A scripted agent that stands in for a model. It looks at the best run's mistakes, and tries a remedy for them.

Each symptom is something that a misclassified image may show, such as an unusual slant. The agent counts the images
that show each one, and takes the next remedy for the commonest. A symptom counts for less with each remedy tried.
"""

import os
import re
import subprocess
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Idea(NamedTuple):
    name: str
    setting: str  # This is the name of a setting in model.py.
    value: str


class Symptom(NamedTuple):
    description: str
    count: int  # This many of the mistakes show it.
    remedies: list[Idea]


def classifier(name, value):
    return Idea(name, "CLASSIFIER", f"sklearn.{value}")


SLANTED = [
    Idea("Remove half of the slant", "STRAIGHTEN", "0.5"),
    Idea("Learn from copies turned by 8 degrees", "TURNS", "[-8, 8]"),
    Idea("Remove all of the slant", "STRAIGHTEN", "1"),
    Idea("Learn from copies turned by 15 degrees", "TURNS", "[-15, 15]"),
    Idea("Remove a quarter of the slant", "STRAIGHTEN", "0.25"),
    Idea("Learn from copies turned by 4 degrees", "TURNS", "[-4, 4]"),
]
OFF_CENTRE = [
    Idea("Centre each digit", "CENTRE", "1"),
    Idea("Learn from copies moved by half a pixel", "SHIFTS", "[-0.5, 0.5]"),
    Idea("Move each digit halfway to the centre", "CENTRE", "0.5"),
    Idea("Learn from copies moved by a whole pixel", "SHIFTS", "[-1, 1]"),
    Idea("Learn from copies moved by a quarter pixel", "SHIFTS", "[-0.25, 0.25]"),
]
ODD_INK = [
    Idea("Give each image the same ink", "EQUAL_INK", "1"),
    Idea("Take the square root of each pixel", "POWER", "0.5"),
    Idea("Square each pixel", "POWER", "2"),
    Idea("Even out the ink by half", "EQUAL_INK", "0.5"),
    Idea("Darken faint strokes a little", "POWER", "0.75"),
    Idea("Fade faint strokes a little", "POWER", "1.3"),
]
STRAY_INK = [
    Idea("Blur by half a pixel", "BLUR", "0.5"),
    Idea("Add the edges as features", "EDGES", "1"),
    Idea("Blur by a whole pixel", "BLUR", "1"),
    Idea("Give the edges triple weight", "EDGES", "3"),
    Idea("Blur by a third of a pixel", "BLUR", "0.35"),
    Idea("Blur by two thirds of a pixel", "BLUR", "0.7"),
]
LOOKS_RIGHT = [
    classifier("Smooth the variances", "naive_bayes.GaussianNB(var_smoothing=0.05)"),
    classifier("Model how pixels vary together", "discriminant_analysis.LinearDiscriminantAnalysis()"),
    classifier("Use logistic regression", "linear_model.LogisticRegression(C=10, max_iter=500)"),
    classifier("Use a linear support vector machine", "svm.SVC(kernel='linear')"),
    classifier("Use a ridge classifier", "linear_model.RidgeClassifier()"),
]
LOOKS_WRONG = [
    classifier("Use a decision tree", "tree.DecisionTreeClassifier(random_state=0)"),
    classifier("Ask the five nearest neighbours", "neighbors.KNeighborsClassifier(5)"),
    classifier("Use a radial kernel", "svm.SVC()"),
    classifier("Ask only the nearest neighbour", "neighbors.KNeighborsClassifier(1)"),
    classifier("Use a radial kernel with a hard margin", "svm.SVC(C=10)"),
    classifier("Use a cubic kernel", "svm.SVC(kernel='poly', C=10)"),
    classifier("Ask the three nearest neighbours", "neighbors.KNeighborsClassifier(3, weights='distance')"),
    classifier("Use extremely randomised trees", "ensemble.ExtraTreesClassifier(50, random_state=0)"),
]


def measure_shapes(pixels):
    """Return each image's slant, the column of its centre, and its amount of ink."""
    row, column = np.indices((8, 8)).reshape(2, 64)
    ink = pixels.sum(axis=1)
    weights = pixels / ink[:, None]
    centre = weights @ column
    down = row - (weights @ row)[:, None]
    slant = (weights * down * column).sum(axis=1) / (weights * down * down).sum(axis=1)
    return slant, centre, ink


def find_symptoms(mistakes, typical):
    """Compare each misclassified image with the mean image of its true digit, and with that of the guess."""
    digits, guesses, pixels = mistakes[:, 0].astype(int), mistakes[:, 1].astype(int), mistakes[:, 2:]
    right, wrong = typical[digits], typical[guesses]
    slant, centre, ink = measure_shapes(pixels)
    usual_slant, usual_centre, usual_ink = measure_shapes(right)
    # This is positive where a pixel is more like the true digit's than like the guessed digit's.
    evidence = (pixels - wrong) ** 2 - (pixels - right) ** 2
    looks_right = evidence.sum(axis=1) > 0

    symptoms = [
        Symptom("are unusually slanted", sum(abs(slant - usual_slant) > 0.1), SLANTED),
        Symptom("are off centre", sum(abs(centre - usual_centre) > 0.3), OFF_CENTRE),
        Symptom("are unusually faint or heavy", sum(abs(ink / usual_ink - 1) > 0.1), ODD_INK),
        Symptom("have ink where their digit has none", sum(((pixels > 4) & (right < 1)).any(axis=1)), STRAY_INK),
        Symptom("look more like their own digit than the guess", sum(looks_right), LOOKS_RIGHT),
        Symptom("look more like the guess than their own digit", sum(~looks_right), LOOKS_WRONG),
    ]
    for (digit, guess), count in Counter(zip(digits, guesses, strict=True)).most_common():
        of_pair = evidence[(digits == digit) & (guesses == guess)]
        telling = sorted(np.argsort(of_pair.sum(axis=0))[-6:].tolist())
        remedy = Idea(f"Stress the pixels that tell {digit} from {guess}", "STRESSED", str(telling))
        symptoms.append(Symptom("are of that kind", count, [remedy]))
    return symptoms


def choose(outputs, history):
    """Return an idea and its hypothesis, or None if none is left. `history` is text with the earlier hypotheses."""
    mistakes = np.loadtxt(outputs / "misclassified.csv", delimiter=",", skiprows=1, ndmin=2)
    typical = np.loadtxt(outputs / "typical.csv", delimiter=",", skiprows=1)[:, 1:]
    choice = None
    highest_priority = -1
    for symptom in find_symptoms(mistakes, typical):
        untried = [idea for idea in symptom.remedies if f"{idea.name}:" not in history]
        priority = symptom.count / (1 + len(symptom.remedies) - len(untried))
        if untried and priority > highest_priority:
            highest_priority = priority
            choice = untried[0], f"{untried[0].name}: {symptom.count} of {len(mistakes)} mistakes {symptom.description}"
    return choice


def apply(idea, path):
    source = re.sub(rf"(?m)^{idea.setting} = .*?(?=  #|$)", f"{idea.setting} = {idea.value}", path.read_text())
    if idea.setting == "CLASSIFIER":
        module = idea.value.partition("(")[0].rpartition(".")[0]
        source = re.sub(r"(?m)^import sklearn.*", f"import {module}", source)
    path.write_text(source)


def main():
    run_folder = Path(os.environ["MDFLEET_RUN"])
    choice = choose(run_folder / "artifacts/outputs", (run_folder / "TRIALS.md").read_text())
    hypothesis = "No idea is left"
    if choice:
        idea, hypothesis = choice
        apply(idea, Path("model.py"))
    subprocess.run(["mdfleet", "done", hypothesis], check=True)


if __name__ == "__main__":
    main()
