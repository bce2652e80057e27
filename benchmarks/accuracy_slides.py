"""Print the figures of docs/methods/slides.md: `python benchmarks/accuracy_slides.py [FOLDER]`.

Slides are stood in for by mosaics of panda-tiles. Patients are dealt into five folds; a mosaic holds tiles of one
fold only, and is scored by a model of the other four. The mosaics are kept in FOLDER, if one is given.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import cohen_kappa_score

import gleason
from gleason.core.grades import BENIGN, GROUPS, grade_group
from gleason.learn.folds import assign_folds

DATA = Path(os.environ.get("GLEASON_DATA", Path(__file__).parents[2] / "shared" / "data")) / "histology"
BIOPSY = "006f6aa35a78965c92fffd1fbd53a058"
FOLDS = 5
BANDS = {  # a letter for each row of a square mosaic: benign, or the pattern
    "benign": "BBBBB",
    "3+3": "BB3333",
    "3+4": "B33344",
    "4+3": "B44433",
    "4+4": "BB4444",
}
COPIES = {"B": 1, "3": 1, "4": 2}  # mosaics for each patient who gives the leading pattern; only six have pattern 4


def tile_cohort():
    tiles = gleason.read_cohort(DATA / "panda-tiles" / "manifest.csv")
    return tiles.assign(part=assign_folds(tiles["label"].to_numpy(str), tiles["patient"].to_numpy(str), FOLDS, 0))


def write_mosaics(tiles, folder):
    """Each kind of tissue in a mosaic comes from one patient, whose tiles are turned and mirrored as they repeat."""
    rng, rows = np.random.default_rng(0), []
    letters = tiles["label"].map({BENIGN: "B", "G3": "3", "G4": "4"})
    for part, own in tiles.groupby("part"):
        donors = {
            letter: [list(each["image"]) for _, each in group.groupby("patient")]
            for letter, group in own.groupby(letters)
        }
        for score, bands in BANDS.items():
            leading = score[0].upper()
            for first in donors[leading] * COPIES[leading]:
                chosen = {letter: each[rng.integers(len(each))] for letter, each in donors.items()} | {leading: first}
                supply = {letter: _endless(images, rng) for letter, images in chosen.items()}
                pixels = np.vstack([np.hstack([next(supply[letter]) for _ in bands]) for letter in bands])
                Image.fromarray(pixels).save(folder / (name := f"{len(rows)}.png"), compress_level=1)
                rows.append({"image": name, "patient": name, "label": score, "mpp": 0.97, "part": part})
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def _endless(images, rng):
    while True:
        for image in rng.permutation(images):
            rgb = np.asarray(Image.open(DATA / "panda-tiles" / image).convert("RGB"))
            yield np.rot90(rgb, rng.integers(4))[:: rng.choice([-1, 1])]


def held_out(training, mosaics):
    """Both are tables of features."""
    scored = []
    for part in map(str, range(FOLDS)):
        model = gleason.train(training[training["part"] != part], quiet=True)
        scored.append(model.grade(mosaics[mosaics["part"] == part], quiet=True))
    return pd.concat(scored, ignore_index=True)


def report(title, scored):
    benign, right = scored["label"] == BENIGN, scored["label"] == scored["predicted"]
    ranks = scored[["label", "predicted"]].map(lambda label: [BENIGN, *GROUPS].index(grade_group(label)))
    kappa = cohen_kappa_score(ranks["label"], ranks["predicted"], labels=range(6), weights="quadratic")
    plausible = [grade_group(row.label) in row.plausible.split("|") for row in scored.itertuples()]
    print(f"\n{title}\n{pd.crosstab(scored['label'], scored['predicted'])}")
    print(f"benign called benign: {right[benign].sum()} of {benign.sum()}")
    print(f"cancer called cancer: {(scored['predicted'][~benign] != BENIGN).sum()} of {(~benign).sum()}")
    print(f"cancer given its score: {right[~benign].sum()} of {(~benign).sum()}")
    print(f"quadratic kappa: {kappa:.2f}; true group among the plausible: {np.mean(plausible):.0%}", flush=True)


def real_biopsy(model, folder):
    slide, mask = (DATA / "slides" / f"{BIOPSY}{ending}.tiff" for ending in ("", "_mask"))
    row = model.grade(slide, mask=mask, out=folder, quiet=True).iloc[0]
    print(f"\nThe real 4+3 biopsy\n{row[['predicted', 'plausible', 'pct_cancer', 'pct_G3', 'pct_G4', 'agreement']]}")
    tiles = pd.read_csv(folder / "tiles.csv")
    print(pd.crosstab(tiles["annotated"].fillna("mixed"), tiles["counted_as"]))


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    cohort = tile_cohort()
    tiles, mosaics = gleason.extract(cohort), gleason.extract(write_mosaics(cohort, folder))
    report("Trained on tiles' labels", held_out(tiles, mosaics))
    report("Trained on mosaics' scores alone", held_out(mosaics, mosaics))
    real_biopsy(gleason.train(tiles, quiet=True), folder / "biopsy")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
