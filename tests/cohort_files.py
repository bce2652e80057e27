"""A small synthetic cohort of real image files, with a recipe that describes it in no time."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from PIL import Image

from gleason.cohort.cohort import Cohort

RECIPE = """\
modality: histology
input: {screen: []}
features:
  colour: {bins: 4}
learner: {kind: logistic, C: [1]}
validation: {folds: 2}
"""
HEADER = ["image", "patient", "label", "mpp"]


def save_tile(path, seed, dark=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(seed).integers(0, 90, (32, 32, 3))
    Image.fromarray((noise + (40 if dark else 160)).astype(np.uint8)).save(path)


def tile_rows(folder, count=12):
    """The cells of a manifest of `count` tiles, two to a patient, which it draws. Also writes recipe.yaml."""
    rows = []
    for number in range(count):
        dark = number // 2 % 2
        save_tile(folder / "tiles" / f"{number}.png", number, dark)
        rows.append([f"tiles/{number}.png", f"P{number // 2}", "4+3" if dark else "3+4", "0.5"])
    (folder / "recipe.yaml").write_text(RECIPE)
    return rows


def save_manifest(path, rows, header=HEADER):
    pd.DataFrame(rows, columns=header).to_csv(path, index=False)
    return path


def read_text_table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def damaged(content):
    """A Hypothesis strategy: `content` with a few stretches replaced."""
    marks = st.sampled_from([bytes([mark]) for mark in b'",;:-[{&*!\n\r\t\xc3'] + [b"\xff\xfe"])
    edit = st.tuples(st.integers(0, len(content)), st.integers(0, 9), st.binary(max_size=4) | marks)

    def apply(edits):
        result = content
        for start, length, insert in edits:
            result = result[:start] + insert + result[start + length :]
        return result

    return st.lists(edit, min_size=1, max_size=3).map(apply)


def cases(frame):
    """The files that the rows of a user's table name."""
    return Cohort.of_frame(frame).cases()
