"""Print the figures of docs/methods/slides.md: `python benchmarks/accuracy_slides.py [cores] [scores] [copies]`.

Cores are stood in for by mosaics of panda-tiles. Patients are dealt into five folds; a mosaic holds tiles of one fold
only, and is scored by a model of the other four. The copies are of real biopsies, which no model has learnt from.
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
from gleason.core.grades import BENIGN, GROUPS, SUSPICIOUS, grade_group
from gleason.histology.io.opening import open_slide
from gleason.histology.scale import zoomed
from gleason.learn.folds import assign_folds

DATA = Path(os.environ.get("GLEASON_DATA", Path(__file__).parents[2] / "shared" / "data")) / "histology"
RUN = {"quiet": True, "jobs": int(os.environ.get("JOBS", "2"))}
FOLDS = 5
CORE_TILES = (4, 11)
FOCI = {"0.5 mm focus": 2, "1 mm focus": 4}
COLUMNS = {"3+3": "BBBB3333333", "3+4": "BBBB3333344", "4+3": "BBBB4444433", "4+4": "BBBB4444444"}
SENSITIVITIES = (0.9, 0.93, 0.96, 0.98)


def tile_cohort():
    tiles = gleason.read_cohort(DATA / "panda-tiles" / "manifest.csv")
    return tiles.assign(part=assign_folds(tiles["label"].to_numpy(str), tiles["patient"].to_numpy(str), FOLDS, 0))


def plans(donors, rng):
    """(kind, label, the letter that leads, its donor, a letter for each tile), for every donor of each letter."""
    for donor in donors["B"]:
        yield BENIGN, BENIGN, "B", donor, np.full(CORE_TILES, "B")
    for letter, copies in (("3", 1), ("4", 2)):  # only six patients have pattern 4
        for donor in donors[letter] * copies:
            for kind, side in FOCI.items():
                plan = np.full(CORE_TILES, "B")
                top, left = (rng.integers(length - side + 1) for length in CORE_TILES)
                plan[top : top + side, left : left + side] = letter
                yield kind, f"{letter}+{letter}", letter, donor, plan
            for score in (score for score in COLUMNS if score[0] == letter):
                yield "mixture", score, letter, donor, np.tile(list(COLUMNS[score]), (CORE_TILES[0], 1))


def write_cores(tiles, folder):
    """Each kind of tissue in a core comes from one patient, whose tiles are turned and mirrored as they repeat."""
    rng, rows = np.random.default_rng(0), []
    letters = tiles["label"].map({BENIGN: "B", "G3": "3", "G4": "4"})
    for part, own in tiles.groupby("part"):
        donors = {
            letter: [list(each["image"]) for _, each in group.groupby("patient")]
            for letter, group in own.groupby(letters)
        }
        for kind, label, leading, donor, plan in plans(donors, rng):
            chosen = {letter: each[rng.integers(len(each))] for letter, each in donors.items()} | {leading: donor}
            supply = {letter: _endless(images, rng) for letter, images in chosen.items()}
            pixels = np.vstack([np.hstack([next(supply[letter]) for letter in row]) for row in plan])
            Image.fromarray(pixels).save(folder / (name := f"{len(rows)}.bmp"))
            rows.append({"image": name, "patient": name, "label": label, "mpp": 0.97, "part": part, "kind": kind})
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def _endless(images, rng):
    tiles = [np.asarray(Image.open(DATA / "panda-tiles" / image).convert("RGB")) for image in images]
    while True:
        for at in rng.permutation(len(tiles)):
            yield np.rot90(tiles[at], rng.integers(4))[:: rng.choice([-1, 1])]


def held_out(training, cores, **options):
    """Both are tables of features."""
    scored = []
    for part in map(str, range(FOLDS)):
        model = gleason.train(training[training["part"] != part], **options, **RUN)
        scored.append(model.grade(cores[cores["part"] == part], **RUN))
    return pd.concat(scored, ignore_index=True)


def report(title, scored):
    answers = scored["predicted"].where(scored["predicted"].isin([BENIGN, SUSPICIOUS]), "a score")
    print(f"\n{title}\n{pd.crosstab(scored['kind'], answers, margins=True)}")
    whole = scored[scored["kind"].isin([BENIGN, "mixture"])]
    print(pd.crosstab(whole["label"], whole["predicted"]))
    classes = [BENIGN, *GROUPS]
    truth = whole["label"].map(grade_group).map(classes.index).to_numpy()
    chances = whole[[f"p_{name}" for name in classes]].to_numpy()
    kappa = cohen_kappa_score(truth, chances.argmax(axis=1), labels=range(6), weights="quadratic")
    plausible = [grade_group(row.label) in row.plausible.split("|") for row in scored.itertuples()]
    print(f"kappa {kappa:.2f}; the likeliest class is stated at {chances.max(axis=1).mean():.0%}", end=" ")
    print(f"and right in {np.mean(chances.argmax(axis=1) == truth):.0%}; plausible in {np.mean(plausible):.0%}")
    print(scored.groupby("kind")[["length_mm", "cancer_length_mm", "p_benign"]].median().round(2), flush=True)


def curve(tiles, cores):
    print("\nShare called benign, by the sensitivity that was asked for")
    found = {s: held_out(tiles, cores, sensitivity=s) for s in SENSITIVITIES}
    print(
        pd.DataFrame(
            {s: (rows["predicted"] == BENIGN).groupby(rows["kind"]).mean() for s, rows in found.items()}
        ).round(2)
    )


def copies_of(rgb, mpp):
    """(name, pixels, µm per pixel, JPEG quality or None)."""
    for turns in (1, 2, 3):
        yield f"turned {90 * turns}", np.rot90(rgb, turns), mpp, None
    yield "mirrored", rgb[:, ::-1], mpp, None
    for shift_um in (26, 90, 166):
        shift = round(shift_um / mpp)
        yield f"shifted {shift_um}", np.pad(rgb, [(shift, 0), (shift // 2, 0), (0, 0)], constant_values=255), mpp, None
    for quality in (50, 75, 95):
        yield f"JPEG {quality}", rgb, mpp, quality
    for scale in (scale for scale in (0.5, 1.0, 2.0) if abs(scale / mpp - 1) > 0.1):
        yield f"{scale} µm", zoomed(rgb, mpp / scale), scale, None


def copies(model, folder):
    import tifffile

    manifest = gleason.read_cohort(DATA / "biopsies" / "manifest.csv")
    biopsies = [(DATA / "biopsies" / row.image, row.label, float(row.mpp)) for row in manifest.itertuples()]
    rows = []
    for path, label, mpp in [*biopsies, (DATA / "slides" / "006f6aa35a78965c92fffd1fbd53a058.tiff", "4+3", 0.486)]:
        slide = open_slide(path)
        rgb, _ = slide.read(0, 0, 1, slide.header.width, slide.header.height)
        rows.append(model.grade(path, mpp=mpp, **RUN).assign(copy="as it is", label=label))
        for name, pixels, scale, quality in copies_of(rgb, mpp):
            codec = {"compression": "jpeg", "compressionargs": {"level": quality}} if quality else {}
            tifffile.imwrite(folder / "copy.tiff", np.ascontiguousarray(pixels), tile=(512, 512), **codec)
            graded = model.grade(folder / "copy.tiff", mpp=scale, cache=False, **RUN)
            rows.append(graded.assign(copy=name, label=label))
    table, shares = pd.concat(rows), ["pct_G3", "pct_G4", "pct_G5"]
    print(
        table[["label", "copy", "predicted", "plausible", *shares, "cancer_length_mm", "length_mm"]]
        .round(1)
        .to_string()
    )
    groups = table.groupby("label")
    print(
        "keep the grade group:", groups["grade_group"].apply(lambda each: (each[1:] == each.iloc[0]).mean()).to_dict()
    )
    print("range of the shares:", (groups[shares].max() - groups[shares].min()).max(axis=1).round(1).to_dict())


def main(wanted, folder):
    cohort = tile_cohort()
    tiles = gleason.extract(cohort, **RUN)
    if wanted & {"cores", "scores"}:
        cores = gleason.extract(write_cores(cohort, folder), **RUN)
    if "cores" in wanted:
        report("Trained on tiles' labels", held_out(tiles, cores))
        curve(tiles, cores)
    if "scores" in wanted:
        report("Trained on cores' scores alone", held_out(cores[cores["kind"].isin([BENIGN, "mixture"])], cores))
    if "copies" in wanted:
        copies(gleason.load("starter"), folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(set(sys.argv[1:] or ["cores", "scores", "copies"]), Path(scratch))
