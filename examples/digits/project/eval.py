"""Print the model's accuracy under five-fold cross-validation, or with --test on a held-out quarter of the data."""

import os
import sys
from collections import Counter

from model import classifier, features
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split

pixels, digits = load_digits(return_X_y=True)
train, test, truth, test_truth = train_test_split(pixels, digits, test_size=0.25, stratify=digits, random_state=0)

if "--test" in sys.argv:
    guesses = classifier().fit(features(train), truth).predict(features(test))
    truth = test_truth
else:
    folds = StratifiedKFold(5, shuffle=True, random_state=int(os.environ.get("MDFLEET_SEED", 0)))
    guesses = cross_val_predict(classifier(), features(train), truth, cv=folds)

mistakes = Counter((digit, guess) for digit, guess in zip(truth, guesses, strict=True) if digit != guess)
for (digit, guess), count in mistakes.most_common(5):
    print(f"{digit} was taken for {guess}: {count} times")
print(f"accuracy: {(guesses == truth).mean():.5f}")
