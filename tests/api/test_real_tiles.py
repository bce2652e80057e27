"""Whole studies on PANDA's tiles."""

import numpy as np
import pytest

import gleason

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("recipe", ["shearlet-mkl", "histology"])
def test_labels_shuffled_by_patient_score_at_chance(data, recipe):
    cohort = gleason.read_cohort(data / "histology/panda-tiles/manifest.csv").groupby("patient").head(6)
    features = gleason.extract(cohort, recipe=recipe, quiet=True)
    labels, areas = features.groupby("patient")["label"].first(), []
    for seed in range(3):
        shuffled = dict(zip(labels.index, np.random.default_rng(seed).permutation(labels), strict=True))
        relabelled = features.assign(label=features["patient"].map(shuffled))
        areas.append(gleason.evaluate(relabelled, quiet=True).metrics["roc_area"]["value"])
    assert np.mean(areas) == pytest.approx(0.5, abs=0.1)


def test_the_shearlet_papers_accuracy_comes_only_with_a_split_by_image(data):
    features = gleason.extract(data / "histology/panda-tiles/manifest.csv", recipe="shearlet-mkl", quiet=True)
    by_image, by_patient = (gleason.evaluate(features, split=split, quiet=True) for split in ("image", "patient"))
    assert by_image.metrics["accuracy"]["value"] >= 0.85 > by_patient.metrics["accuracy"]["high"]


def test_features_are_the_same_to_the_bit_in_any_process(data):
    tiles = gleason.read_cohort(data / "histology/panda-tiles/manifest.csv")[:500]
    first, second = (gleason.extract(tiles, jobs=jobs, cache=False, quiet=True).filter(like="__") for jobs in (1, 2))
    assert first.equals(second)
