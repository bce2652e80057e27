"""How the default H&E recipe holds in a laboratory that it did not learn from: the tables of docs/methods/histology.md.

python benchmarks/accuracy_histology.py                one laboratory left out at a time, and adapting to one
python benchmarks/accuracy_histology.py ablation       the same, with one thing changed at a time
python benchmarks/accuracy_histology.py steadiness     `starter`'s way of training, on new patients' altered tiles
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import roc_auc_score

import gleason
from gleason.features.recipe import Recipe, read_recipe
from gleason.histology.io.images import read_rgb

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("scripts", "tests")]
from altered_tiles import rescanned, restained, turned
from build_starter import DATA, LABORATORIES, coarse_copies, training_features

CLASSES = ["benign", "G3", "G4", "G5"]
DEFAULT = read_recipe("histology")
QUIETLY = {"jobs": 1, "quiet": True}
DRAWS = 10
ALTERED_EVERY = 6  # one PANDA tile in so many
SMALL_PX = 160  # 155 µm of PANDA's 248
RINGS_PX = 170  # 238 µm: nine to a field
LEAST_TUMOUR = 0.1  # of a RINGS tile that counts as cancer


def originals(table):
    return table[table["copy"] == "no"]


def held_out(table, recipe=DEFAULT):
    """Each laboratory's own tiles, graded by a model of the others."""
    for laboratory in LABORATORIES:
        held = table["laboratory"] == laboratory
        yield gleason.train(table[~held], recipe=recipe, **QUIETLY).grade(originals(table[held]), **QUIETLY)


def sensitivities(graded):
    """Of each class with at least ten tiles, which leaves out PANDA's G5."""
    found = (graded["predicted"] == graded["label"]).groupby(graded["label"])
    return found.mean()[found.size() >= 10]


def cancer_auc(graded):
    return roc_auc_score(graded["label"] != "benign", 1 - graded["p_benign"])


def row_of(name, graded):
    found, cancer, called = sensitivities(graded), graded["label"] != "benign", graded["predicted"] != "benign"
    balanced = f"{found.mean():.2f}" if len(found) > 2 else ""
    each = (f"{found[name]:.2f}" if name in found else "" for name in CLASSES)
    return name, f"{len(graded):,}", balanced, f"{cancer_auc(graded):.2f}", *each, f"{called[cancer].mean():.2f}"


def features_of(images, rows):
    """Of pictures in memory, with the labels and scales of `rows`."""
    with TemporaryDirectory() as folder:
        paths = [str(Path(folder, f"{number}.png")) for number in range(len(rows))]
        for path, rgb in zip(paths, images, strict=True):
            Image.fromarray(rgb).save(path, compress_level=1)
        return gleason.extract(rows[["patient", "label", "mpp"]].assign(image=paths), recipe=DEFAULT, **QUIETLY)


def rings():
    """The tiles of its benign fields, and those of its other fields that hold tumour."""
    images, rows = [], []
    for row in pd.read_csv(DATA / "rings/manifest.csv").itertuples(index=False):
        rgb, marked = (read_rgb(DATA / "rings" / name) for name in (row.image, row.marked))
        for top, left in np.array(list(np.ndindex(3, 3))) * RINGS_PX:
            part = np.s_[top : top + RINGS_PX, left : left + RINGS_PX]
            if row.label == "benign" or (marked[part] > 127).mean() >= LEAST_TUMOUR:
                images.append(rgb[part])
                rows.append(row)
    return features_of(images, pd.DataFrame(rows)).query("status == 'ok'")


def by_laboratory(table):
    for name, graded in zip(("Zurich", "Tolkach", "PANDA"), held_out(table), strict=True):
        yield row_of(name, graded)
    yield row_of("RINGS", gleason.train(table, **QUIETLY).grade(rings(), **QUIETLY))


def adapted(table):
    """A model of the other laboratories and ten Zurich tiles of each class, on its other tiles, over several draws."""
    held = table["laboratory"] == "zurich"
    model, zurich = gleason.train(table[~held], **QUIETLY), originals(table[held]).drop(columns="patient")
    accuracies = []
    for draw in range(DRAWS):
        few = zurich.groupby("label").sample(10, random_state=draw)
        models = model, gleason.train(few, split="image", **QUIETLY), model.adapt(few, **QUIETLY)
        grades = (each.grade(zurich.drop(few.index), **QUIETLY) for each in models)
        accuracies.append([(each["predicted"] == each["label"]).mean() for each in grades])
    names = "the model alone", "the tiles alone", "adapted"
    for name, found in zip(names, (accuracies := np.array(accuracies)).T, strict=True):
        ahead = f"{(found > accuracies[:, -1] + 1e-9).sum()} of {DRAWS}" * (name != names[-1])
        yield name, f"{found.mean():.2f}", f"{found.min():.2f} to {found.max():.2f}", ahead


def ablation(table):
    def row(name, table, **sections):
        recipe = Recipe.model_validate(DEFAULT.model_dump() | sections)
        return name, *(f"{sensitivities(g).mean():.2f} / {cancer_auc(g):.2f}" for g in held_out(table, recipe))

    table = originals(table)
    yield row("the recipe", table)
    yield row("without `glands`", table, learner=DEFAULT.learner | {"share": [0]})
    yield row("`glands` alone", table, learner=DEFAULT.learner | {"share": [1]})
    yield row("sites not balanced", table, fitting=DEFAULT.fitting.model_dump() | {"balance_sites": False})


def steadiness(table):
    """Five folds of PANDA's patients; the other laboratories always teach."""
    random, panda = np.random.default_rng(0), originals(table).query("laboratory == 'panda'")
    tiles = panda.iloc[::ALTERED_EVERY].astype({"mpp": float})
    images = [read_rgb(Path(path)) for path in tiles["image"]]
    middle = np.s_[(256 - SMALL_PX) // 2 : (256 + SMALL_PX) // 2]
    with TemporaryDirectory() as folder:
        coarse = coarse_copies(tiles[["image", "patient", "label", "mpp"]], Path(folder), seed=1)
        copies = {
            "restained and turned": features_of([turned(restained(rgb, random), random) for rgb in images], tiles),
            "softened or sharpened, and compressed": features_of([rescanned(rgb, random) for rgb in images], tiles),
            "coarse and compressed": gleason.extract(coarse, recipe=DEFAULT, **QUIETLY),
            "cut to the middle 155 µm": features_of([rgb[middle, middle] for rgb in images], tiles),
        }
    graded = {name: [] for name in ("all", "before", *copies)}
    for held in np.array_split(random.permutation(panda["patient"].unique()), 5):
        model = gleason.train(table[~table["patient"].isin(held)], **QUIETLY)
        for name, rows in {"all": panda, "before": tiles, **copies}.items():
            graded[name].append(model.grade(rows[rows["patient"].isin(held)], **QUIETLY))
    print_table("Unaltered", [row_of("new PANDA patients", pd.concat(graded["all"]))])
    before = pd.concat(graded["before"], ignore_index=True)
    for name in copies:
        after = pd.concat(graded[name], ignore_index=True)
        shift = (after["p_benign"] - before["p_benign"]).mean()
        yield name, f"{(after['predicted'] == before['predicted']).mean():.2f}", f"{shift:+.2f}"


def print_table(first, rows, heads=("Tiles", "Balanced accuracy", "Cancer AUC", *CLASSES, "Any cancer")):
    rows = [(first, *heads), ["---"] * (1 + len(heads)), *rows]
    print(*(f"| {' | '.join(cells)} |" for cells in rows), "", sep="\n", flush=True)


if __name__ == "__main__":
    features = training_features()
    if sys.argv[1:] == ["ablation"]:
        print_table("Change", ablation(features), ("Zurich", "Tolkach", "PANDA"))
    elif sys.argv[1:] == ["steadiness"]:
        print_table("Tiles", steadiness(features), ("Keep their class", "Mean change in `p_benign`"))
    else:
        print_table("`histology`", by_laboratory(originals(features)))
        print_table("Trained as `starter`", by_laboratory(features))
        print_table("Zurich, with ten tiles a class", adapted(features), ("Accuracy", "Range", "Ahead of adapted"))
