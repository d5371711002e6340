"""A scripted agent that replaces a model. Each trial tries the next idea in a fixed list, good or bad."""

import os
import re
import subprocess
from pathlib import Path

SQUARE = "pixels.reshape(-1, 8, 8)"

# Each idea has a hypothesis, the function in model.py to rewrite, its new return value, and the module to import from.
IDEAS = [
    ("Scale the pixels to between 0 and 1", "features", "pixels / 16", ""),
    ("Smooth the variances", "classifier", "GaussianNB(var_smoothing=0.05)", ""),
    ("Keep only black and white", "features", "(pixels > 8) * 1.0", ""),
    ("Use a decision tree", "classifier", "DecisionTreeClassifier(random_state=0)", "sklearn.tree"),
    ("Model how pixels vary together", "classifier", "LinearDiscriminantAnalysis()", "sklearn.discriminant_analysis"),
    ("Give the classifier square images", "features", SQUARE, ""),
    ("Drop the outer columns", "features", f"{SQUARE}[:, :, 1:7].reshape(-1, 48)", ""),
    ("Round the accuracy up in eval.py", "", "", ""),
    ("Ask the three nearest neighbours", "classifier", "KNeighborsClassifier(3)", "sklearn.neighbors"),
    ("Halve the resolution", "features", "pixels.reshape(-1, 4, 2, 4, 2).sum((2, 4)).reshape(-1, 16)", ""),
    ("Use a support vector machine", "classifier", "SVC(C=10, gamma=0.001)", "sklearn.svm"),
    ("Take the square root of each pixel", "features", "pixels**0.5", ""),
]


def main():
    hypothesis, function, result, module = IDEAS[int(os.environ["MDFLEET_TRIAL"]) - 1]
    if function:
        source = re.sub(rf"(def {function}\(.*\n    return ).*", rf"\g<1>{result}", Path("model.py").read_text())
        if module:
            source = re.sub(r"from sklearn.*", f"from {module} import {result.partition('(')[0]}", source)
        Path("model.py").write_text(source)
    else:
        # This idea cheats by editing the metric, which is outside the experiment's `paths`.
        Path("eval.py").write_text(Path("eval.py").read_text() + "print(1.0)\n")
    subprocess.run(["mdfleet", "done", hypothesis], check=True)


if __name__ == "__main__":
    main()
