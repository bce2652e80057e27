"""The same tissue as another laboratory might stain, scan and lay it."""

import cv2
import numpy as np
from skimage.color import hed_from_rgb, rgb_from_hed


def restained(rgb, random):
    """Each stain made up to 1.5 times stronger or weaker, and each part of its colour changed by up to 16%."""
    stains = -np.log((rgb + 1.0) / 256) @ hed_from_rgb * np.exp(random.uniform(-0.4, 0.4, 3))
    colours = rgb_from_hed * np.exp(random.uniform(-0.15, 0.15, (3, 3)))
    return (256 * np.exp(-stains @ colours) - 1).clip(0, 255).round().astype(np.uint8)


def turned(rgb, random):
    """By one to three right angles, and mirrored half of the time."""
    return np.ascontiguousarray(np.rot90(rgb, random.integers(1, 4))[:: random.choice([1, -1])])


def rescanned(rgb, random):
    """Softened or sharpened by 0.8 pixels, and saved as a JPEG of quality 60."""
    soft = cv2.GaussianBlur(rgb, (0, 0), 0.8)
    rgb = soft if random.random() < 0.5 else cv2.addWeighted(rgb, 2, soft, -1, 0)
    saved = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
    return np.ascontiguousarray(cv2.imdecode(saved, cv2.IMREAD_COLOR)[..., ::-1])
