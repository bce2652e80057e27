"""Synthetic cohorts of any size, for timing. A writer takes a folder and a size, and returns the cohort's path."""

import numpy as np
import pandas as pd
import SimpleITK as sitk
from PIL import Image
from speed_embeddings import write_cohort as write_embeddings

from gleason.histology import phantoms
from gleason.mri import phantoms as mri_phantoms

GROUPS = np.array(["benign", "GG1", "GG2", "GG3", "GG4", "GG5"])


def sheet(folder, rows, columns=8, seed=0):
    """A clinical sheet of four sites, with two rows to a patient, three readers' grades and features `f0` and on."""
    random = np.random.default_rng([seed, rows])
    grade, site = random.choice(6, rows, p=[0.4, 0.2, 0.15, 0.1, 0.08, 0.07]), np.arange(rows) // 2 % 4
    values = random.normal(size=(rows, columns)) + np.outer(grade, np.arange(columns) < 5) / 3 + site[:, None] / 4
    readers = {name: GROUPS[np.clip(grade + random.integers(-1, 2, rows), 0, 5)] for name in "ABC"}
    cases = {"patient": [f"{seed}-{at // 2}" for at in range(rows)], "label": GROUPS[grade], "site": site, **readers}
    table = pd.DataFrame(cases | {"age": random.integers(45, 85, rows)}).join(pd.DataFrame(values).add_prefix("f"))
    table.to_csv(path := folder / f"sheet-{seed}.csv", index=False, float_format="%.6g")
    return path


def tiles(folder, count):
    """H&E phantoms, six to a patient."""
    return phantoms.write_cohort(folder, seed=count, patients=count // 6)


def lesions(folder, count):
    return mri_phantoms.write_cohort(folder, seed=count, patients=count)


def embeddings(folder, count):
    write_embeddings(folder, count)
    return folder / "manifest.csv"


def core(length, seed=0):
    """The pixels of a 3+4 at 1 µm, three phantoms wide and `length` long, on glass."""
    patches = [phantoms.draw_tile(label, 2000 + seed + at) for at, label in enumerate(["benign", "G3", "G3", "G4"] * 2)]
    rows = [np.hstack([patches[(4 * at // length + 4 * (at + row)) % 8] for at in range(length)]) for row in range(3)]
    return np.pad(np.vstack(rows), ((256, 256), (256, 256), (0, 0)), constant_values=243)


def slides(folder, count):
    """Cores of 2 mm, each with its own patient."""
    for at in range(count):
        Image.fromarray(core(8, 10 * at)).save(folder / f"{at}.jpg", quality=90)
    cases = {"image": [f"{at}.jpg" for at in range(count)], "patient": range(count), "label": "3+4", "mpp": 1}
    pd.DataFrame(cases).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def region(voxels):
    """An image of 24 × 384 × 384 smoothed noise, and a box of about so many voxels in it."""
    image = sitk.GetImageFromArray(np.random.default_rng(voxels).normal(300, 200, (24, 384, 384)).astype("f4"))
    image.SetSpacing((0.5, 0.5, 3))
    mask, side = np.zeros((24, 384, 384), "u1"), round((6 * voxels) ** (1 / 3))
    mask[4 : 4 + max(side // 6, 1), 100 : 100 + side, 100 : 100 + side] = 1
    (mask := sitk.GetImageFromArray(mask)).CopyInformation(image)
    return sitk.Cast(sitk.SmoothingRecursiveGaussian(image, 0.7), sitk.sitkInt16), mask
