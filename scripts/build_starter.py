"""Rebuilds the bundled model `starter` from the tiles of four sites.

python scripts/build_starter.py [OUT.gleason]

GLEASON_DATA names the data's folder. The first run measures every tile, for about two minutes of one core.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pandas as pd

import gleason
from gleason.core.features import feature_columns
from gleason.features.extractor import Extractor
from gleason.histology.io.images import read_rgb
from gleason.histology.scale import zoomed
from gleason.model.card_facts import measured_facts
from gleason.model.grader import train_grader
from gleason.model.preparation import Study
from gleason.run.options import RunOptions

DATA = Path(os.environ.get("GLEASON_DATA", "../shared/data")).resolve() / "histology"
BUNDLED = Path(__file__).parent.parent / "src/gleason/model/starter.gleason"
LABORATORIES = ("zurich", "tolkach", "panda")
COPY_MPP = (1.2, 2.0)
COPY_QUALITY = (50, 96)
STATED = {
    "limits": (
        "Two of its sites name no patients. Each counts as one, and they hold nearly all of its G5.",
        "It learnt from H&E tiles of benign prostate and acinar adenocarcinoma. It has no class for PIN, "
        "intraductal carcinoma, treated tissue or other organs, and may call them benign without a warning.",
        "Two of its sites are PANDA's, so either was unseen while the other was learnt from. With both left out, half "
        "of their cancer tiles were called benign. Check it on your own labelled cases.",
        "It can take stroma for G5.",
    ),
    "licence": "CC BY-NC-SA 4.0: for non-commercial use, with these credits, and shared alike. So is any model adapted "
    "from it. See https://creativecommons.org/licenses/by-nc-sa/4.0/",
    "credits": (
        "PANDA (Bulten et al. 2022; Radboud UMC and Karolinska Institutet), tiled by Michele Damian: CC BY-NC-SA 4.0.",
        "The tissue microarrays of Arvaniti et al. 2018: CC0.",
        "The tiles of Tolkach et al. 2020: MIT.",
    ),
}


def tiles() -> pd.DataFrame:
    """Every labelled tile. A laboratory that names no patients counts as one, so that no fold splits it."""
    parts = []
    for laboratory in LABORATORIES:
        folder = DATA / f"{laboratory}-tiles"
        rows = pd.read_csv(folder / "manifest.csv", dtype={"patient": str})
        unstated = {column: laboratory for column in ("patient", "site") if column not in rows}
        parts.append(
            rows.assign(image=[str(folder / name) for name in rows["image"]], laboratory=laboratory, **unstated)
        )
    return pd.concat(parts, ignore_index=True)


def coarse_copies(rows: pd.DataFrame, folder: Path, seed: int = 0) -> pd.DataFrame:
    """Each tile as a coarse, compressed scan would show it. Such scans blur the hue that tells nuclei from stroma."""
    random = np.random.default_rng(seed)
    copies = rows.assign(
        image=[str(folder / f"copy-{number}.jpg") for number in range(len(rows))],
        mpp=random.uniform(*COPY_MPP, len(rows)).round(2),
    )
    for row, copy in zip(rows.itertuples(), copies.itertuples(), strict=True):
        coarse = zoomed(read_rgb(Path(row.image)), row.mpp / copy.mpp)
        cv2.imwrite(copy.image, coarse[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(*COPY_QUALITY))])
    return copies


def training_features(jobs: int | None = 1) -> pd.DataFrame:
    """A row for each tile, and two made-up ones on either side of it, which the column `copy` tells apart."""
    rows = tiles()
    with TemporaryDirectory() as folder:
        both = [rows.assign(copy="no"), coarse_copies(rows, Path(folder)).assign(copy="yes")]
        features = gleason.extract(pd.concat(both, ignore_index=True), recipe="histology", jobs=jobs, quiet=True)
    real, coarse = (features[features["copy"] == answer] for answer in ("no", "yes"))
    columns = feature_columns(features.columns)
    change = np.nan_to_num(coarse[columns].to_numpy() - real[columns].to_numpy())
    # Exaggerating the change both ways teaches the learner to ignore it, which the copies alone do only in part.
    finer, coarser = (coarse.assign(case=coarse["case"] + end, image=coarse["image"] + end) for end in ("-", "+"))
    finer[columns], coarser[columns] = real[columns].to_numpy() - change, coarse[columns].to_numpy() + change
    return pd.concat([real, finer, coarser], ignore_index=True).query("status == 'ok'")


def with_card(model: gleason.Model, features: pd.DataFrame) -> gleason.Model:
    """The card counts and judges the real tiles alone, and states the licence."""
    (dataset,), _ = Study(extractor=Extractor(RunOptions(1, quiet=True)), recipe="histology").prepare(features)
    grader, found = train_grader(dataset)
    real = (dataset.usable["copy"] == "no").to_numpy()
    blank = np.where(real, 0, np.nan)[:, None]
    of_real = replace(found, of_judged=found.of_judged + blank, across_sites=lambda: found.across_sites() + blank)
    card = measured_facts(of_real, grader.classes, grader.classifier.decide, by_image=False).model_copy(update=STATED)
    cases = {name: int((dataset.usable["label"][real] == name).sum()) for name in grader.classes}
    return replace(model, grader=replace(model.grader, card=card, training={**model.grader.training, "cases": cases}))


def build(out: Path) -> gleason.Model:
    model = with_card(gleason.train(features := training_features(), recipe="histology", jobs=1, quiet=True), features)
    model.save(out)
    return model


if __name__ == "__main__":
    print(*build(Path(sys.argv[1]) if sys.argv[1:] else BUNDLED).notes, sep="\n")
