"""What the student learns to say: the patch tokens of DINOv2-small (Oquab et al. 2023; Apache-2.0)."""

import cv2
import numpy as np
import torch
from views import in_standard_colours

from gleason.histology.features.default.glands import CELL_UM

MODEL, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
PATCH_PX, PATCH_UM = 14, 11  # a patch holds about one nucleus
BLOCKS = (8, 10, 12)
MEAN, SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255


def token_maps(fields):
    """For each square field at 1 µm per pixel, a map (cells, cells, 1152)."""
    from transformers import AutoModel

    network = AutoModel.from_pretrained(MODEL, revision=REVISION).eval().bfloat16()
    for rgb in fields:
        patches, cells = round(len(rgb) / PATCH_UM), round(len(rgb) / CELL_UM)
        image = cv2.resize(in_standard_colours(rgb), (patches * PATCH_PX,) * 2, interpolation=cv2.INTER_CUBIC)
        with torch.inference_mode():
            pixels = torch.from_numpy((image - MEAN) / SPREAD).permute(2, 0, 1)[None].bfloat16()
            states = network(pixels, output_hidden_states=True).hidden_states
            tokens = torch.cat([torch.nn.functional.layer_norm(states[k][0, 1:].float(), (384,)) for k in BLOCKS], 1)
            grid = tokens.T.reshape(1, -1, patches, patches)
            grid = torch.nn.functional.interpolate(grid, (cells, cells), mode="bilinear", antialias=True)
        yield grid[0].permute(1, 2, 0).half().contiguous().numpy()


def components(maps, shares, count):
    """The maps' leading principal components, half whitened. `shares` weighs the maps.

    They are those of means over 48 µm, since a field's features are means too.
    """
    random = np.random.default_rng(0)
    means = []
    for index in random.choice(len(maps), 20_000, p=shares):
        row, column = random.integers(len(maps[index]) - 2, size=2)
        means.append(maps[index][row : row + 3, column : column + 3].mean(axis=(0, 1), dtype=np.float32))
    centre = np.mean(means, axis=0)
    centred = np.array(means) - centre
    variances, axes = (each[..., ::-1][..., :count] for each in np.linalg.eigh(centred.T @ centred / len(centred)))
    axes = axes / variances**0.25 / np.sqrt(np.sqrt(variances).mean())
    return [(each - centre) @ axes for each in maps]
