"""The network's first answer: the log odds that a cell lies in a gland, learnt from the outlines of RINGS."""

import cv2
import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from views import altered_crop, as_input

from gleason.histology.features.default.glands import CELL_UM, COMPONENTS
from gleason.histology.io.images import read_rgb
from gleason.histology.scale import zoomed

CROPS_PER_FIELD = 64
LEADING = 32  # components; three patients cannot teach more


def _cells(student, folder):
    """For each field: the components of cells whose kind is known, and whether they lie in a gland."""
    random = np.random.default_rng(0)
    for row in pd.read_csv(folder / "manifest.csv").itertuples():
        rgb = zoomed(read_rgb(folder / row.image), row.mpp)
        marked = zoomed(read_rgb(folder / row.marked), row.mpp)[..., 0] > 127
        masks = np.dstack([marked, rgb[..., 1] < 200]).astype(np.float32)
        masks = cv2.resize(masks, (round(len(rgb) / CELL_UM),) * 2, interpolation=cv2.INTER_AREA)
        crops, maps = zip(*(altered_crop(rgb, masks, random) for _ in range(CROPS_PER_FIELD)), strict=True)
        inside, tissue = np.moveaxis(np.stack(maps), -1, 0)
        # A field with cancer has only its tumour outlined, so the rest of it may hold glands.
        known = ((inside > 0.8) | ((inside < 0.1) & (row.label == "benign"))) & (tissue > 0.3)
        yield student(as_input(crops)).permute(0, 2, 3, 1).numpy()[known, :LEADING], inside[known] > 0.5


@torch.no_grad()
def add_gland_head(student, folder):
    """Makes the student's last layer give that answer, and then the components that are kept."""
    values, inside = map(np.concatenate, zip(*_cells(student.eval(), folder), strict=True))
    regression = LogisticRegression(C=0.003, class_weight="balanced", max_iter=500).fit(values, inside)
    mixing = torch.eye(student.layers[-1].out_channels)[[0, *range(COMPONENTS)]]
    mixing[0, :LEADING] = torch.from_numpy(regression.coef_[0])
    old, new = student.layers[-1], torch.nn.Conv2d(student.layers[-1].in_channels, len(mixing), 1)
    new.weight.copy_(torch.einsum("no,oihw->nihw", mixing, old.weight))
    new.bias.copy_(mixing @ old.bias)
    new.bias[0] += regression.intercept_[0]
    student.layers[-1] = new
