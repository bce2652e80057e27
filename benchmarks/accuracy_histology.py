"""How the default H&E recipe holds on new patients and new laboratories: the tables of docs/methods/histology.md.

python benchmarks/accuracy_histology.py                       the recipe `histology`
python benchmarks/accuracy_histology.py ablation              the same, with one thing changed at a time
.peers/encoder/bin/python benchmarks/accuracy_histology.py encoder      DINOv2-small in place of its features
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gleason
from gleason.evaluation.metrics import Outcomes, measure
from gleason.features.recipe import Recipe, read_recipe
from gleason.histology.features.default.nuclei import find_nuclei
from gleason.histology.io.images import read_rgb
from gleason.histology.scale import resize, to_scale

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from altered_tiles import rescanned, restained, turned

DATA = Path(os.environ.get("GLEASON_DATA", "../shared/data")).resolve() / "histology"
CLASSES = ["benign", "G3", "G4", "G5"]
SHUFFLES = 5
ALTERED_EVERY = 6  # one tile in so many is altered
DEFAULT = read_recipe("histology")


def changed(**sections):
    return Recipe.model_validate(DEFAULT.model_dump() | sections)


def fitting(**settings):
    return changed(fitting=DEFAULT.fitting.model_dump() | settings)


ENCODER = changed(
    features={"encoder": {"model": "facebook/dinov2-small"}}, learner={"kind": "logistic", "C": [0.003, 0.02]}
)


def features(recipe, manifest):
    return gleason.extract(manifest, recipe=recipe, quiet=True)


def altered(recipe, tiles, *changes):
    """The features of `tiles` after each of `changes` in turn."""
    random = np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        for number, image in enumerate(tiles["image"]):
            rgb = read_rgb(DATA / "panda-tiles" / image)
            for change in changes:
                rgb = change(rgb, random)
            Image.fromarray(rgb).save(Path(folder, f"copy-{number}.png"), compress_level=1)
        listed = tiles[["patient", "label", "site", "mpp"]].assign(image=[f"copy-{n}.png" for n in range(len(tiles))])
        listed.to_csv(Path(folder, "manifest.csv"), index=False)
        return features(recipe, Path(folder, "manifest.csv"))


def three_splits(recipe, panda, tolkach, **options):
    """Graded rows: of new patients, of Radboud after Karolinska, and of Tolkach's laboratory after both."""

    def graded(cohort, seed=0, test=None):
        rows = gleason.evaluate(cohort, test=test, recipe=recipe, seed=seed, quiet=True, **options).graded
        return rows[~rows["image"].str.startswith("copy-")].assign(repeat=seed)

    radboud = panda["site"] == "radboud"
    by_patient = pd.concat([graded(panda, seed) for seed in range(SHUFFLES)], ignore_index=True)
    return by_patient, graded(panda[~radboud], test=panda[radboud]), graded(panda, test=tolkach)


def text(value, low, high):
    return f"{value:.3f} ({low:.2f} to {high:.2f})"


def figure(rows, name):
    """The mean over shuffles, with the 95% interval of that mean when patients are resampled."""
    if name == "balanced_accuracy":
        rows = rows[rows["label"] != "G5"]
    shuffles = [Outcomes(each, CLASSES) for _, each in rows.groupby("repeat")]
    series = np.mean([each.resampled(np.unique(shuffles[0].units), 0)[name] for each in shuffles], axis=0)
    return text(series[0], *np.nanquantile(series[1:], [0.025, 0.975])) if np.isfinite(series[0]) else "none"


def confident(rows):
    count = int((rows[[f"p_{name}" for name in CLASSES]].max(axis=1) >= 0.8).sum())
    return f"{figure(rows, 'confident_accuracy')} of {count}"


def kept_grade(recipe, panda, *changes):
    """How often an altered tile gets its original's grade, from a model that saw neither's patient."""
    tiles = panda.iloc[::ALTERED_EVERY]
    copies, pairs = altered(recipe, tiles, *changes), []
    for held in np.array_split(np.random.default_rng(0).permutation(panda["patient"].unique()), 5):
        model = gleason.train(panda[~panda["patient"].isin(held)], recipe=recipe, quiet=True)
        before, after = (model.grade(each[each["patient"].isin(held)], quiet=True) for each in (tiles, copies))
        pairs.append(before.assign(label=after["predicted"].to_numpy()))
    pairs = pd.concat(pairs).replace({"label": {"": "refused"}})
    kept = measure(pairs, [*CLASSES, "refused"])["accuracy"]
    return text(kept["value"], kept["low"], kept["high"])


def nuclei_dice():
    """At the recipe's scale, where a pixel is nucleus if at least half of it is in MoNuSeg's mask."""
    scores = []
    for path in sorted((DATA / "monuseg").glob("*.tif")):
        found = find_nuclei(to_scale(read_rgb(path), 0.25, DEFAULT.input["mpp"])).labels > 0
        drawn = np.asarray(Image.open(path.with_name(f"{path.stem}_nuclei.png"))) > 0
        drawn = resize(drawn.astype(np.float32), *found.shape) >= 0.5
        scores.append(2 * (found & drawn).sum() / (found.sum() + drawn.sum()))
    return f"{np.mean(scores):.3f} (its images: {', '.join(f'{score:.2f}' for score in scores)})"


def headline(recipe, panda, tolkach):
    new, radboud, outside = three_splits(recipe, panda, tolkach)
    yield "New patients: balanced accuracy over benign, G3 and G4", figure(new, "balanced_accuracy")
    yield "New patients: accuracy", figure(new, "accuracy")
    yield "New patients: quadratic kappa", figure(new, "quadratic_kappa")
    yield "New patients: tiles answered at 0.8 or more", figure(new, "confident_share")
    yield "New patients: calibration error", figure(new, "calibration_error")
    yield "New patients: coverage of the 90% sets", figure(new, "plausible_coverage")
    yield "New patients: classes in those sets", figure(new, "plausible_size")
    yield "Karolinska to Radboud: accuracy", figure(radboud, "accuracy")
    yield "Karolinska to Radboud: answers at 0.8 or more that are right", confident(radboud)
    yield "PANDA to Tolkach: cancer AUC", figure(outside, "cancer_roc_area")
    yield "PANDA to Tolkach: accuracy over four classes", figure(outside, "accuracy")
    yield "PANDA to Tolkach: answers at 0.8 or more that are right", confident(outside)
    shares = (f"{(rows['unfamiliarity'] > 1).mean():.0%}" for rows in (new, radboud, outside))
    yield "Unfamiliar tiles: new patients, Radboud, Tolkach", ", ".join(shares)
    yield "Tiles that keep their grade when restained and turned", kept_grade(recipe, panda, restained, turned)
    yield "The same, softened or sharpened and compressed", kept_grade(recipe, panda, rescanned)
    statuses = pd.concat([panda["status"], tolkach["status"]])
    yield "Real tiles that are not graded", f"{(statuses != 'ok').sum()} of {len(statuses):,}"
    if "nuclei" in recipe.features:
        yield "Nuclei Dice on MoNuSeg", nuclei_dice()


class InOrder(ClassifierMixin, BaseEstimator):
    """An ordinal model by continuation ratios: given at least this grade, is it higher?"""

    def fit(self, values, labels, sample_weight):
        self.classes_, self.steps_ = np.unique(labels), []
        for grade in self.classes_[:-1]:
            rows = labels >= grade
            self.steps_.append(LogisticRegression(C=0.01).fit(values[rows], labels[rows] > grade, sample_weight[rows]))
        return self

    def decision_function(self, values):
        higher = np.column_stack([*(step.predict_proba(values)[:, 1] for step in self.steps_), np.zeros(len(values))])
        reached = np.cumprod(np.column_stack([np.ones(len(values)), higher[:, :-1]]), axis=1)
        return np.log(reached * (1 - higher) + 1e-12)


def ablation(panda, tolkach):
    def row(name, recipe, cohort=panda, **options):
        new, radboud, outside = three_splits(recipe, cohort, tolkach, **options)
        found = figure(new, "balanced_accuracy"), figure(radboud, "accuracy"), figure(outside, "cancer_roc_area")
        return name, *(each.split()[0] for each in found)

    yield row("the recipe", DEFAULT)
    for group in DEFAULT.features:
        yield row(f"without `{group}`", changed(features={k: v for k, v in DEFAULT.features.items() if k != group}))
    yield row("no patient penalty", changed(learner=DEFAULT.learner | {"patient_penalty": 0}))
    yield row("plain logistic regression", changed(learner={"kind": "logistic", "C": [0.01]}))
    yield row("ordinal logistic regression", DEFAULT, estimator=make_pipeline(StandardScaler(), InOrder()))
    linear = {"kind": "mkl", "linear": True, "sigmas": [], "degrees": [], "variance_share": 1, "C": [10]}
    yield row("MKL, a linear kernel for each group", changed(learner=linear))
    yield row("equal weight per tile", fitting(weigh="rows"))
    yield row("equal weight per patient", fitting(weigh="patients"))
    yield row("classes not balanced", fitting(balance_classes=False))
    yield row("sigmoid calibration", fitting(calibration="sigmoid"))
    both = pd.concat([panda, altered(DEFAULT, panda, restained, turned, rescanned)], ignore_index=True)
    both.attrs = panda.attrs
    yield row("a restained, rescanned copy of each training tile", DEFAULT, both)


def print_table(heads, rows):
    print("| " + " | ".join(heads) + " |\n|" + "---|" * len(heads))
    for cells in rows:
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    chosen = ENCODER if sys.argv[1:] == ["encoder"] else DEFAULT
    tables = [features(chosen, DATA / name / "manifest.csv") for name in ("panda-tiles", "tolkach-tiles")]
    if sys.argv[1:] == ["ablation"]:
        print_table(["Change", "Balanced accuracy", "Radboud accuracy", "Tolkach AUC"], ablation(*tables))
    else:
        print_table(["Measure", "Value (95% interval)"], headline(chosen, *tables))
