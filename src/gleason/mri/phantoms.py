"""A synthetic cohort of prostate-like T2 volumes, for the demo and for tests. It says nothing about real lesions."""

from pathlib import Path

import numpy as np

SHAPE = (9, 80, 88)  # slices, rows, columns
SPACING_MM = np.array([3.0, 0.7, 0.7])
GRADES = ("3+4", "4+3", "4+4")
SITE_GAINS = {"North": 300.0, "South": 330.0, "East": 280.0}
GLAND_RADII_MM = np.array([17.0, 18.0, 23.0])


def write_cohort(folder: Path, seed: int = 0, patients: int = 60) -> Path:
    """Write the images, masks and manifest.csv, whose path is returned. Every fifth patient has two lesions.

    Higher grades are darker, coarser and a little larger, with enough overlap that no grader can be perfect.
    """
    import pandas as pd
    import SimpleITK as sitk

    (folder / "images").mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    rows = []
    for number in range(patients):
        patient = f"P{number + 1:03d}"
        grade, site = number % len(GRADES), list(SITE_GAINS)[number // len(GRADES) % len(SITE_GAINS)]
        side = random.choice([-1, 1])
        image, masks = _phantom(random, grade, (side, -side) if number % 5 == 4 else (side,))
        files = {f"images/{patient}_t2.nii.gz": np.rint(image * SITE_GAINS[site]).astype(np.int16)}
        for lesion, mask in enumerate(masks, start=1):
            case = f"{patient}_L{lesion}"
            files[f"images/{case}_mask.nii.gz"] = mask.astype(np.uint8)
            rows.append((case, patient, GRADES[grade], site, next(iter(files)), f"images/{case}_mask.nii.gz"))
        for name, array in files.items():
            volume = sitk.GetImageFromArray(array)
            volume.SetSpacing(SPACING_MM[::-1].tolist())
            try:
                sitk.WriteImage(volume, str(folder / name), useCompression=True, compressionLevel=1)
            except RuntimeError:
                raise OSError(f"{name} could not be written. Is the disk full") from None
    manifest = folder / "manifest.csv"
    pd.DataFrame(rows, columns=["case", "patient", "label", "site", "image", "mask"]).to_csv(manifest, index=False)
    return manifest


def _phantom(random: np.random.Generator, grade: int, sides: tuple[int, ...]) -> tuple[np.ndarray, list[np.ndarray]]:
    """A bright peripheral zone around a mottled transition zone, with a dark lesion on each of `sides`."""
    radii_mm = GLAND_RADII_MM * random.uniform(0.9, 1.1)
    gland = _radius(np.zeros(3), radii_mm) < 1
    transition = _radius(np.array([0, -5, 0]), radii_mm * 0.62) < 1
    mottle = _field(random, 1.5)
    image = np.select([transition, gland], [0.9 + 0.16 * mottle, 1.4 + 0.1 * mottle], 0.55 + 0.08 * mottle)
    image[_radius(np.array([0, 26, 0]), np.array([99, 6, 9])) < 1] = 0.15  # the rectum

    masks = []
    for side in sides:
        darkness, coarseness, size = grade + random.normal(0, [0.5, 0.6, 1.2])
        centre_mm = np.array([0, 7, 11 * side]) + random.uniform(-2, 2, 3)
        lesion_radii_mm = np.clip(5.5 + 0.5 * size, 4, 8) * random.uniform(0.85, 1.15, 3)
        mask = _radius(centre_mm, lesion_radii_mm) + 0.1 * _field(random, 2.0) < 1
        texture = _field(random, float(np.clip(0.55 + 0.2 * coarseness, 0.3, 1.5)))
        image[mask] = 0.78 - 0.13 * darkness + 0.09 * texture[mask]
        masks.append(mask)
    return np.abs(image + random.normal(0, 0.025, SHAPE)), masks


def _radius(centre_mm: np.ndarray, radii_mm: np.ndarray) -> np.ndarray:
    """0 at the centre of an ellipsoid and 1 on its surface."""
    axes = np.ix_(*((np.arange(size) - (size - 1) / 2) * step for size, step in zip(SHAPE, SPACING_MM, strict=True)))
    return np.sqrt(sum(((axis - c) / r) ** 2 for axis, c, r in zip(axes, centre_mm, radii_mm, strict=True)))


def _field(random: np.random.Generator, width_mm: float) -> np.ndarray:
    """Smooth noise of unit variance."""
    from scipy.ndimage import gaussian_filter

    field = gaussian_filter(random.standard_normal(SHAPE), width_mm / SPACING_MM)
    return field / field.std()
