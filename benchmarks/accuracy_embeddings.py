"""Our slide learners beside gated attention and mean pooling, on synthetic bags of the shared PANDA tiles.

`.peers/encoder/bin/python benchmarks/accuracy_embeddings.py [FEATURES ...]`, after `peers.py encoder`.
FEATURES are encoders' names, the recipe `histology`, or .npy files with a row for each tile of the manifest.
"""

import os
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from bags import SCORES, corners, draw_bags, gated_attention, mean_pooling
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import gleason
from gleason.core.grades import GROUPS
from gleason.core.scoring import ScoringRules
from gleason.learn.pipeline import fit_classifier
from gleason.run.threads import one_thread
from gleason.slides.bag import Bag
from gleason.slides.learner import Bags
from gleason.slides.placing import grid_of

MANIFEST = Path(os.environ.get("GLEASON_DATA", "../shared/data")) / "histology/panda-tiles/manifest.csv"
BAGS, FOLDS, SEEDS = 240, 3, (10, 11)


def features_of(name):
    if name.endswith(".npy"):
        return pd.DataFrame(np.load(name)).add_prefix("embedding__")
    recipe = gleason.read_recipe("histology").with_input(screen=[])
    if name != "histology":
        recipe = recipe.model_copy(update={"features": {"encoder": {"model": name}}})
    return gleason.extract(MANIFEST, recipe=recipe).filter(like="__")


def ours(recipe, kind, names, train, scores, test, patients):
    def bag(values):
        return Bag(names, values, grid_of(corners(len(values)), 256, 1.0, ""))

    def fit_instances(sample, labels):
        return fit_classifier(sample, [], recipe.build_learner(), recipe.fitting, 0, labels)

    means, slides = np.array([each.mean(axis=0) for each in train], float), dict(enumerate(map(bag, train)))
    bags = Bags(names, means, np.array(SCORES, object)[scores], patients, slides, "grade")
    learner, start = (
        recipe.model_copy(update={"slide_learner": {"kind": kind}}).build_slide_learner(),
        time.process_time(),
    )
    fit = learner.fit(bags, fit_instances, 0)
    seconds = time.process_time() - start
    rows = [fit.scorer.predict(fit.classifier, tuple(fit.classes), e, bag(e), ScoringRules()).summary for e in test]
    return pd.DataFrame(rows)[[f"p_{name}" for name in ("benign", *GROUPS)]].to_numpy(), seconds


def measure(values, learner):
    """Means over the folds. Every learner's answer is its likeliest class."""
    found = []
    for seed in SEEDS:
        groups, scores, rows = zip(*draw_bags(pd.read_csv(MANIFEST), BAGS, seed), strict=True)
        groups, scores, bags = np.array(groups), np.array(scores), np.array([values[each] for each in rows], object)
        for held in groups % FOLDS == np.arange(FOLDS)[:, None]:
            patients = [groups[~held]] * isinstance(learner, partial)
            chances, seconds = learner(list(bags[~held]), scores[~held], list(bags[held]), *patients)
            kappa = cohen_kappa_score(scores[held], chances.argmax(axis=1), labels=range(6), weights="quadratic")
            found.append([roc_auc_score(scores[held] > 0, -chances[:, 0]), kappa, seconds])
    return np.mean(found, axis=0)


if __name__ == "__main__":
    print("| Features | Learner | Cancer AUC | Kappa | Training, s |\n|---|---|--:|--:|--:|")
    for source in sys.argv[1:] or ["facebook/dinov2-small", "timm/resnet18.a1_in1k", "histology"]:
        table, recipe = features_of(source), gleason.read_recipe("histology")
        learners = {"`pooled`": partial(ours, recipe, "pooled", tuple(table))}
        if source == "histology":
            learners["`pattern-map`"] = partial(ours, recipe, "pattern-map", tuple(table))
        else:
            learners |= {"gated attention": gated_attention, "mean pooling": mean_pooling}
        for title, learner in learners.items():
            with one_thread():
                auc, kappa, seconds = measure(table.to_numpy(np.float32), learner)
            print(f"| {source} | {title} | {auc:.2f} | {kappa:.2f} | {seconds:.1f} |", flush=True)
