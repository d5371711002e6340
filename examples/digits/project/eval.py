"""Print the model's accuracy.

python eval.py                  Five-fold cross-validation on three quarters of the data. This writes outputs/.
python eval.py --test           The held-out quarter, with a model that is trained now.
python eval.py --test MODEL.pkl The held-out quarter, with a checkpoint.
"""

import os
import pickle
import sys
from pathlib import Path

import numpy as np
from model import Model
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split

PIXEL_NAMES = ",".join(f"pixel{number}" for number in range(64))


def validate(pixels, digits):
    folds = StratifiedKFold(5, shuffle=True, random_state=int(os.environ.get("MDFLEET_SEED", 0)))
    guesses = cross_val_predict(Model(), pixels, digits, cv=folds)

    outputs = Path("outputs")
    outputs.mkdir(exist_ok=True)
    mistakes = np.column_stack([digits, guesses, pixels])[guesses != digits]
    np.savetxt(outputs / "misclassified.csv", mistakes, "%d", ",", header=f"digit,guess,{PIXEL_NAMES}", comments="")
    typical = [[digit, *pixels[digits == digit].mean(axis=0)] for digit in range(10)]
    np.savetxt(outputs / "typical.csv", typical, "%.4g", ",", header=f"digit,{PIXEL_NAMES}", comments="")
    (outputs / "model.pkl").write_bytes(pickle.dumps(Model().fit(pixels, digits)))
    return guesses == digits


def main():
    pixels, digits = load_digits(return_X_y=True)
    split = int(os.environ.get("DIGITS_SPLIT", 0))
    train, test, truth, test_truth = train_test_split(pixels, digits, stratify=digits, random_state=split)

    if len(sys.argv) == 1:
        is_right = validate(train, truth)
    else:
        if len(sys.argv) == 3:
            model = pickle.loads(Path(sys.argv[2]).read_bytes())
        else:
            model = Model().fit(train, truth)
        is_right = model.predict(test) == test_truth
        print("wrong images:", *np.flatnonzero(~is_right))
    print(f"accuracy: {is_right.mean():.5f}")


if __name__ == "__main__":
    main()
