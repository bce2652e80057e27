"""Synthetic slides of embeddings, in the files that Trident and CLAM write."""

import h5py
import numpy as np
import pandas as pd

# A column of tiles for each letter: benign, pattern 3, pattern 4.
BANDS = {
    "benign": "bbbbbbbbbbbb",
    "3+3": "bbbbbbbb333b",
    "3+4": "bbbbbbb3334b",
    "4+3": "bbbbbbb3444b",
    "4+4": "bbbbbbbb444b",
}
ROWS, SIDE = 4, 512
TRIDENT = {"patch_size": 256, "patch_size_level0": SIDE, "level0_magnification": 40, "target_magnification": 20}


def tiles_of(score, seed, width=16):
    """Features, coords, and each tile's class."""
    random, kinds = np.random.default_rng(seed), np.repeat(["b34".index(each) for each in BANDS[score]], ROWS)
    values = 7 * np.eye(3, width)[kinds] + random.normal(size=(len(kinds), width)) + 0.2 * random.normal(size=width)
    return values.astype(np.float32), np.column_stack(np.divmod(np.arange(len(kinds)), ROWS)) * SIDE, kinds


def write_h5(path, values, coords, attributes=TRIDENT, encoder="uni_v1"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.create_dataset("features", data=values).attrs.update({"encoder": encoder} if encoder else {})
        file.create_dataset("coords", data=coords).attrs.update(attributes)
    return path


def write_job(folder, count=20):
    """Trident's output folder, with a sheet of scores."""
    below, scores = folder / "20x_256px_0px_overlap", np.resize(list(BANDS), count)
    for number, score in enumerate(scores):
        write_h5(below / "features_uni_v1" / f"S{number}.h5", *tiles_of(score, number)[:2])
    write_h5(below / "slide_features_titan" / "S0.h5", np.zeros(8), np.zeros((1, 2)))
    sheet = {"slide_id": [f"S{n}" for n in range(count)], "patient": [f"P{n}" for n in range(count)], "Gleason": scores}
    pd.DataFrame(sheet).to_csv(folder / "scores.csv", index=False)
    return folder
