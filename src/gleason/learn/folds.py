"""Choosing rows class by class: folds that keep a patient together, and a bounded share for costly steps."""

import numpy as np

_LEAST_PER_CLASS = 20


def assign_folds(labels: np.ndarray, patients: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """A fold number for each row; fewer folds where there are fewer patients.

    Patients are dealt out in random order, those of the rarest class first, each to the fold that so far has
    the least of their classes. So a class with two patients always has one on the training side.
    """
    _, patient_of_row = np.unique(patients, return_inverse=True)
    _, class_of_row = np.unique(labels, return_inverse=True)
    counts = np.zeros((patient_of_row.max() + 1, class_of_row.max() + 1))
    np.add.at(counts, (patient_of_row, class_of_row), 1)
    present = counts > 0
    carriers = present.sum(axis=0)
    rarest = np.where(present, carriers, np.inf).argmin(axis=1)
    shares = counts / counts.sum(axis=0)

    shuffled = np.random.default_rng(seed).permutation(len(counts))
    held = np.zeros((min(n_folds, len(counts)), counts.shape[1]))
    held_patients = np.zeros_like(held)
    fold_of_patient = np.empty(len(counts), dtype=int)
    for patient in shuffled[np.argsort(carriers[rarest[shuffled]], kind="stable")]:
        order = np.lexsort((held.sum(axis=1), held @ shares[patient], held_patients[:, rarest[patient]]))
        fold_of_patient[patient] = fold = order[0]
        held[fold] += shares[patient]
        held_patients[fold] += present[patient]
    return fold_of_patient[patient_of_row]


def subsample(labels: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Sorted positions of `size` random rows (or all): the first 20 of each class, then classes in proportion."""
    order = np.random.default_rng(seed).permutation(len(labels))
    turns = np.empty(len(labels))
    for label in np.unique(labels):
        rows = order[labels[order] == label]
        ranks = np.arange(len(rows))
        turns[rows] = np.where(ranks < _LEAST_PER_CLASS, ranks - _LEAST_PER_CLASS, ranks / len(rows))
    return np.sort(np.argsort(turns, kind="stable")[:size])
