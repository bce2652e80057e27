"""How well MRI recipes find significant cancer in real lesions, and differences that are planted in others.

`crops` is ProstateX's findings with T2 and ADC. For `planted`, half of its outlined patients, drawn at random, get
the label GG3 and a synthetic change to their lesions; the others get GG2 and none. Every image then gets a gain and a
smooth bias field of its own, as scanners give. `random` labels show how often a report claims more than chance.

    python benchmarks/accuracy_mri.py [crops | planted | random] [RECIPE ...]
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter

import gleason
from gleason.mri.geometry.volume import Volume
from gleason.mri.io.volume_files import read_volume

DATA = Path(os.environ.get("GLEASON_DATA", "../shared/data"))
COHORT, CROPS = DATA / "mri/prostatex/outlines.csv", DATA / "mri/prostatex-crops/manifest.csv"
SEEDS = (101, 102, 103, 104, 105)  # the settings were chosen on 0, 1 and 2
LABEL_DRAWS = 100

Effect = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]


def smooth_noise(random: np.random.Generator, shape: tuple[int, ...], width_px: float) -> np.ndarray:
    noise = gaussian_filter(random.standard_normal(shape), (0, width_px, width_px))
    return noise / noise.std()


def stretched(image: np.ndarray, mask: np.ndarray, times: float) -> np.ndarray:
    return image[mask].mean() + times * (image - image[mask].mean())


def coarser(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Smoothed, with the lesion's spread as it was."""
    smooth = gaussian_filter(image, (0, 0.55, 0.55))
    return stretched(smooth, mask, image[mask].std() / smooth[mask].std())


EFFECTS: dict[str, Effect] = {
    "none": lambda image, *_: image,
    "20% darker": lambda image, *_: 0.8 * image,
    "40% more varied": lambda image, mask, _: stretched(image, mask, 1.4),
    "coarser": lambda image, mask, _: coarser(image, mask),
    "speckled": lambda image, mask, random: image + 0.35 * image[mask].std() * random.standard_normal(image.shape),
    "dark foci": lambda image, _, random: image * np.where(smooth_noise(random, image.shape, 2) > 1.2, 0.55, 1),
}


def planted(effect: Effect, seed: int) -> Iterator[tuple[str, str, Volume, Path]]:
    """Each lesion's patient, label, image and mask file."""
    cohort, random = pd.read_csv(COHORT), np.random.default_rng(seed)
    patients = random.permutation(cohort["patient"].unique().tolist())
    changed = set(patients[: len(patients) // 2])
    for row in cohort.itertuples():
        volume, mask = read_volume(COHORT.parent / row.image), read_volume(COHORT.parent / row.mask).array > 0
        image = volume.array.astype(float)
        if row.patient in changed:
            image = np.where(mask, effect(image, mask, random), image)
        rows, columns = np.indices(image.shape[1:]) / np.reshape(image.shape[1:], (2, 1, 1)) - 0.5
        gain = np.exp(random.normal(1.2, 0.3) + random.normal(0, 0.2) * rows + random.normal(0, 0.2) * columns)
        label = "GG3" if row.patient in changed else "GG2"
        yield row.patient, label, volume.with_array((image * gain).astype(np.float32)), COHORT.parent / row.mask


def write_cohort(folder: Path, effect: Effect, seed: int) -> pd.DataFrame:
    rows = []
    for number, (patient, label, image, mask) in enumerate(planted(effect, seed)):
        sitk.WriteImage(image.to_sitk(), folder / f"{number}.nii")
        rows.append((patient, label, str(folder / f"{number}.nii"), str(mask.resolve())))
    return pd.DataFrame(rows, columns=["patient", "label", "image", "mask"])


def metrics_of(cohort: pd.DataFrame, recipe: gleason.Recipe, seed: int) -> dict[str, Any]:
    alone = recipe.model_copy(update={"rivals": {}})
    return gleason.evaluate(cohort, recipe=alone, seed=seed, jobs=1, cache=False, quiet=True).metrics


def on_crops(recipe: gleason.Recipe) -> str:
    table, lines = gleason.extract(CROPS, recipe=recipe, jobs=1, cache=False, quiet=True), []
    for title, cohort in (("without zone", table.drop(columns="zone")), ("with zone", table)):
        runs = [metrics_of(cohort, recipe, seed) for seed in range(5)]
        for name in (None, *runs[0]["others"]):
            each = [run["others"][name] if name else run for run in runs]
            auc, balanced = (np.mean([m[key]["value"] for m in each]) for key in ("roc_area", "balanced_accuracy"))
            lines.append(f"{name or recipe.name}, {title}: AUC {auc:.3f}, balanced accuracy {balanced:.3f}")
    return "\n".join(lines)


def under_planted_changes(recipe: gleason.Recipe) -> str:
    lines = []
    for name, effect in EFFECTS.items():
        areas = []
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as folder:
                areas.append(metrics_of(write_cohort(Path(folder), effect, seed), recipe, seed)["roc_area"]["value"])
        lines.append(f"{recipe.name}, {name}: AUC {np.mean(areas):.2f} ({min(areas):.2f} to {max(areas):.2f})")
    return "\n".join(lines)


def under_random_labels(recipe: gleason.Recipe) -> str:
    table, results = gleason.extract(COHORT, recipe=recipe, jobs=1, cache=False, quiet=True), []
    for seed in range(LABEL_DRAWS):
        patients = np.random.default_rng(seed).permutation(table["patient"].unique().tolist())
        labels = {patient: ("GG2", "GG3")[place % 2] for place, patient in enumerate(patients)}
        results.append(metrics_of(table.assign(label=table["patient"].map(labels)), recipe, 0))
    areas = np.array([each["roc_area"]["value"] for each in results])
    claims = [sum(each[f"{what}_above_chance"] for each in results) for what in ("ranks", "grades")]
    return (
        f"{recipe.name}, {LABEL_DRAWS} draws of random labels: ROC area {areas.mean():.2f} (SD {areas.std():.2f}); "
        f"said to rank above chance in {claims[0]}, and to grade above chance in {claims[1]}"
    )


PARTS = {"crops": on_crops, "planted": under_planted_changes, "random": under_random_labels}

if __name__ == "__main__":
    for part in [name for name in sys.argv[1:] if name in PARTS] or PARTS:
        for recipe_name in [name for name in sys.argv[1:] if name not in PARTS] or ["mri", "radiomics-forest"]:
            print(PARTS[part](gleason.read_recipe(recipe_name)), flush=True)
