"""Trains the network of the feature group `glands` to imitate DINOv2-small. It is never told a grade.

.peers/encoder/bin/python scripts/network/distil.py OUT.onnx

Zurich's and Tolkach's tiles are kept from it: a network that has seen a laboratory learns its look, and then a
grader mistakes that for the grade. It needs PyTorch, transformers and onnx, and takes about 10 minutes of one
core that has bfloat16 instructions.
The bundled file is part of the model format: a network trained anew gives other values, and needs another name.
"""

import argparse
import os
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from gland_head import add_gland_head
from student import Student
from teacher import components, token_maps
from views import altered_crop, as_input

from gleason.histology.io.images import read_rgb
from gleason.histology.scale import zoomed

DATA = Path(os.environ.get("GLEASON_DATA", "../shared/data")).resolve() / "histology"
SHARES = {"panda": 0.873, "sicap": 0.095, "monuseg": 0.032}  # of the crops
TILES_PER_PATIENT = 20  # of each class, since PANDA's tiles overlap
OUTPUTS, BATCH = 96, 32
PACE = (0, 0.008, 0.2, 0.675, 0.68, 1), (0, 1, 1, 0, 0.5, 0)  # of learning, at these shares of the steps


def read_fields():
    """The source of each square field, and its pixels at 1 µm."""
    rows = pd.read_csv(DATA / "panda-tiles/manifest.csv").sample(frac=1, random_state=0)
    for row in rows.groupby(["patient", "label"]).head(TILES_PER_PATIENT).itertuples():
        yield "panda", zoomed(read_rgb(DATA / "panda-tiles" / row.image), row.mpp)
    for path in sorted((DATA / "sicapv2" / "images").iterdir()):
        yield from (("sicap", part.copy()) for half in np.vsplit(read_rgb(path), 2) for part in np.hsplit(half, 2))
    yield from (("monuseg", zoomed(read_rgb(path), 0.25)) for path in sorted((DATA / "monuseg").glob("*.tif")))


def batch(fields, targets, shares, random):
    chosen = random.choice(len(fields), BATCH, p=shares)
    crops, maps = zip(*(altered_crop(fields[index], targets[index], random) for index in chosen), strict=True)
    return as_input(crops), torch.from_numpy(np.stack(maps)).permute(0, 3, 1, 2)


def orthogonalised(gradient):
    """The nearest matrix with singular values of about 1 (the Muon optimiser of Jordan et al. 2024)."""
    matrix = gradient.flatten(1).bfloat16()
    tall = matrix.shape[0] > matrix.shape[1]
    matrix = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return (matrix.T if tall else matrix).reshape(gradient.shape) * max(1, len(gradient) / gradient[0].numel()) ** 0.5


def train(student, fields, targets, shares, steps):
    random = np.random.default_rng(0)
    kernels = [each for each in student.parameters() if each.ndim == 4][:-1]
    momenta = [torch.zeros_like(each) for each in kernels]
    adam = torch.optim.Adam([each for each in student.parameters() if not any(each is kernel for kernel in kernels)])
    losses = []
    for step in range(steps):
        pace = np.interp((step + 1) / steps, *PACE)
        density, wanted = batch(fields, targets, shares, random)
        with torch.autocast("cpu"):
            errors = student(density) - wanted
        of_cells, of_fields = errors.square().mean(), errors.mean(dim=(2, 3)).square().mean()
        student.zero_grad()
        (of_cells + of_fields).backward()
        adam.param_groups[0]["lr"] = 0.005 * pace
        adam.step()
        with torch.no_grad():
            student.symmetrise(lambda tensor: tensor.grad)
            for kernel, momentum in zip(kernels, momenta, strict=True):
                momentum.lerp_(kernel.grad, 0.1)
                kernel.mul_(1 - 0.001 * pace).sub_(orthogonalised(kernel.grad.lerp(momentum, 0.9)), alpha=0.02 * pace)
            student.symmetrise(lambda tensor: tensor.data)
        losses.append([of_cells.item(), of_fields.item()])
        if (step + 1) % 100 == 0:
            print(step + 1, np.mean(losses[-100:], axis=0).round(4), f"{time.process_time():.0f} s", flush=True)


def export(student, path):
    free = {"density": {2: "rows", 3: "columns"}, "cells": {2: "cell_rows", 3: "cell_columns"}}
    names = {"input_names": ["density"], "output_names": ["cells"]}
    example = torch.zeros(1, 3, 256, 256)
    torch.onnx.export(student.eval(), example, path, dynamo=False, opset_version=13, dynamic_axes=free, **names)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=3700)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    sources, fields = zip(*read_fields(), strict=True)
    shares = np.array([SHARES[source] / sources.count(source) for source in sources])
    shares /= shares.sum()
    student = Student(OUTPUTS)
    train(student, fields, components(list(token_maps(fields)), shares, OUTPUTS), shares, options.steps)
    add_gland_head(student, DATA / "rings")
    export(student, options.out)
