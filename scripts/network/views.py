"""Training fields: one view in standard colours for the teacher, and many altered ones for the student."""

import cv2
import numpy as np
import torch

from gleason.histology.features.default.glands import CELL_UM, INPUT_DENSITY

CROP_UM = 144
USUAL_DENSITY = np.array([0.28, 0.68, 0.36], np.float32)  # of tissue, in red, green and blue
GLASS_DENSITY = 0.45  # summed over the three
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])  # Ruifrok and Johnston 2001
DENSITY = INPUT_DENSITY + 0.5


def as_input(crops):
    return torch.from_numpy(np.stack([cv2.LUT(crop, INPUT_DENSITY) for crop in crops])).permute(0, 3, 1, 2)


def in_standard_colours(rgb):
    """With white glass and the usual mean density, so that the teacher says little of the laboratory."""
    density = DENSITY[rgb]
    glass = density.sum(axis=2) < GLASS_DENSITY
    if glass.mean() > 0.02:
        density = np.maximum(density - np.median(density[glass], axis=0), -0.03)
    tissue = density[~glass] if glass.mean() < 0.98 else density.reshape(-1, 3)
    density *= USUAL_DENSITY / np.maximum(tissue.mean(axis=0), 0.03)
    return (253 * np.exp(-density) - 8).clip(0, 255)


def altered_crop(rgb, target, random):
    """A crop at a random place, angle and scale, restained and rescanned, with its part of the map `target`."""
    side, zoom = len(rgb), np.exp(random.uniform(-0.2, 0.2))
    room = max(side - CROP_UM * zoom, 0) / 2
    angle = random.uniform(0, 2 * np.pi)
    turn = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    centre = side / 2 + random.uniform(-room, room, 2)

    def warped(image, size, interpolation):
        scale = len(image) / side
        matrix = turn * scale * CROP_UM / size
        matrix = np.column_stack([matrix, centre * scale - 0.5 - matrix.sum(axis=1) * (size - 1) / 2])
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT)

    crop = _rescanned(_restained(warped(rgb, CROP_UM, cv2.INTER_CUBIC), random), random)
    return crop, warped(target, CROP_UM // CELL_UM, cv2.INTER_LINEAR)


def _restained(rgb, random):
    """Other strengths and colours of the stains, another contrast and another white."""
    strengths = np.exp(random.uniform(-0.4, 0.4, 3) + random.uniform(-0.35, 0.3))
    colours = STAINS * np.exp(random.uniform(-0.25, 0.25, (3, 3))) + random.uniform(-0.05, 0.05, (3, 3))
    mixing = np.linalg.inv(STAINS) * strengths @ colours
    contrast = 0.6 * (DENSITY / 0.6) ** np.float32(np.exp(random.uniform(-0.25, 0.25)))
    white = random.uniform(-0.04, 0.06) + random.uniform(-0.02, 0.02, 3)
    density = cv2.transform(cv2.LUT(rgb, contrast), -np.column_stack([mixing.T, white]))
    return cv2.convertScaleAbs(cv2.max(cv2.exp(density), 8 / 263), alpha=263, beta=-8)


def _rescanned(rgb, random):
    """Softer, sharper or from a scan of up to 2.3 µm per pixel, and sometimes compressed at the scan's own scale."""
    choice = random.random()
    if choice < 0.25:
        rgb = cv2.resize(rgb, (round(CROP_UM / random.uniform(1.3, 2.3)),) * 2, interpolation=cv2.INTER_AREA)
    elif choice < 0.8:
        softening = random.uniform(-1.2, 1)
        rgb = cv2.addWeighted(rgb, 1 - softening, cv2.GaussianBlur(rgb, (5, 5), 1), softening, 0)
    if random.random() < 0.35:
        saved = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(50, 95))])[1]
        rgb = cv2.cvtColor(cv2.imdecode(saved, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
    return cv2.resize(rgb, (CROP_UM, CROP_UM), interpolation=cv2.INTER_CUBIC)
