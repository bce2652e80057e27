"""Synthetic training rows for the learners' tests."""

import numpy as np

from gleason.learn.base import Sample

NAMES = ("signal__a", "signal__b", "signal__c", "noise__a", "noise__b", "noise__c")


def sample_of(values, labels, names=None, weights=None):
    """One patient a row."""
    values, labels = np.asarray(values, dtype=float), np.asarray(labels)
    names = names or tuple(f"x__{i}" for i in range(values.shape[1]))
    return Sample(values, names, labels, np.arange(len(labels)), np.ones(len(labels)) if weights is None else weights)


def blobs(n=60, classes=3, seed=0, apart=2.5):
    """Class k lies `apart` standard deviations along the k-th `signal` column. The columns' units differ."""
    labels = np.arange(n) % classes
    values = np.random.default_rng(seed).normal(size=(n, len(NAMES)))
    values[np.arange(n), labels] += apart
    return sample_of(values * [1, 100, 0.01, 1, 5, 1] + [0, 1000, 0, -3, 0, 0], labels, NAMES)


def accuracy(scorer, sample):
    return np.mean(scorer.scores(sample.values).argmax(axis=1) == sample.labels)
