"""How well each MRI recipe finds a difference that is planted in real lesions.

Half of ProstateX's patients, drawn at random, get the label GG3 and a synthetic change to their lesions; the others get
GG2 and none. Every image then gets a gain and a smooth bias field of its own, as scanners give. Last come random
labels on the images as they are, to show how often a report claims more than chance.

    python benchmarks/accuracy_mri.py
"""

import os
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

COHORT = Path(os.environ.get("GLEASON_DATA", "../shared/data")) / "mri/prostatex/outlines.csv"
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


def main() -> None:
    default, paper = gleason.read_recipe("mri"), gleason.read_recipe("radiomics-forest")
    harmonised = {
        "name": "radiomics-forest, harmonised",
        "features": {"image": paper.features["image"] | {"harmonise": True}},
    }
    recipes = [default, paper, paper.model_copy(update=harmonised)]
    print(f"| Planted change | {' | '.join(each.name for each in recipes)} |\n|---|{'---|' * len(recipes)}")
    for name, effect in EFFECTS.items():
        areas = []
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as folder:
                cohort = write_cohort(Path(folder), effect, seed)
                areas.append([metrics_of(cohort, recipe, seed)["roc_area"]["value"] for recipe in recipes])
        cells = (f"{each.mean():.2f} ({each.min():.2f} to {each.max():.2f})" for each in np.array(areas).T)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(under_random_labels(default))


if __name__ == "__main__":
    main()
