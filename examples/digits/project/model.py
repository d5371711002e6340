"""Recognises a digit from 8 x 8 pixels, each from 0 to 16. The settings at the top say how."""

import numpy as np
import sklearn.naive_bayes
from scipy import ndimage
from sklearn.base import BaseEstimator, ClassifierMixin, clone

CLASSIFIER = sklearn.naive_bayes.GaussianNB()
STRAIGHTEN = 0  # This share of each image's slant is removed.
CENTRE = 0  # Each image is moved this share of the way to the middle.
BLUR = 0  # This is the width of a Gaussian blur, in pixels.
POWER = 1  # Each pixel is raised to this power.
EQUAL_INK = 0  # At 1, all images are scaled to the same length as vectors.
EDGES = 0  # This is the weight of the image's gradients as further features.
STRESSED = []  # These pixels count half as much again.
TURNS = []  # The model also learns from copies that are turned by these angles.
SHIFTS = []  # It also learns from copies that are moved sideways by this many pixels.


def features(images):
    images = ndimage.gaussian_filter(align(images), (0, BLUR, BLUR))
    images = (images.clip(0) / 16) ** POWER
    images /= np.linalg.norm(images, axis=(1, 2), keepdims=True) ** EQUAL_INK
    pixels = images.reshape(-1, 64).copy()
    pixels[:, STRESSED] *= 1.5
    if not EDGES:
        return pixels
    gradients = [EDGES * gradient.reshape(-1, 64) for gradient in np.gradient(images, axis=(1, 2))]
    return np.hstack([pixels, *gradients])


def align(images):
    """Shear and move each image, as its centre of ink and its second moments suggest."""
    if not STRAIGHTEN and not CENTRE:
        return images
    index, row, column = np.indices(images.shape)

    def mean(values):
        return (images * values).sum((1, 2), keepdims=True) / images.sum((1, 2), keepdims=True)

    down, across = row - mean(row), column - mean(column)
    slant = mean(down * across) / mean(down * down)
    source_column = column + STRAIGHTEN * slant * down + CENTRE * (mean(column) - 3.5)
    return ndimage.map_coordinates(images, [index, row, source_column], order=1, mode="grid-constant")


class Model(ClassifierMixin, BaseEstimator):
    def fit(self, pixels, digits):
        images = pixels.reshape(-1, 8, 8)
        copies = [images]
        copies += [ndimage.rotate(images, turn, (1, 2), reshape=False, order=1, mode="grid-constant") for turn in TURNS]
        copies += [ndimage.shift(images, (0, 0, shift), order=1, mode="grid-constant") for shift in SHIFTS]
        self.classifier_ = clone(CLASSIFIER).fit(features(np.vstack(copies)), np.tile(digits, len(copies)))
        return self

    def predict(self, pixels):
        return self.classifier_.predict(features(pixels.reshape(-1, 8, 8)))
