"""Synthetic H&E-like tiles for the demo and for tests: cartoons of the patterns, which prove nothing about tissue."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from gleason.core.errors import InputError, suggest
from gleason.run.outputs import atomic, write_table

LABELS = ("benign", "G3", "G4", "G5")
MPP = 1.0
TILES_PER_PATIENT = 6

_OVERSAMPLING = 2
_SITES = {"north": 0.93, "south": 1.07}  # how strongly each laboratory stains
_HAEMATOXYLIN, _EOSIN = np.array([0.62, 0.80, 0.30]), np.array([0.09, 0.85, 0.36])  # optical density in R, G and B
_GLAND_RADIUS_UM = {"benign": (38, 66), "G3": (15, 27), "G4": (36, 62), "G5": (48, 80)}
_CLEAR = (0.0, 0.015)  # the two stains' concentrations in a lumen


@dataclass(frozen=True)
class Look:
    """What one patient's tiles have in common. Sizes and stains are factors; 1 is typical."""

    haematoxylin: float = 1.0
    eosin: float = 1.0
    gland_size: float = 1.0
    nucleus_size: float = 1.0
    drift: float = 0.0  # towards the next pattern (+) or the one before (-); at 0.5 half the glands are of that one

    @classmethod
    def at_random(cls, rng: np.random.Generator, staining: float = 1.0) -> "Look":
        haematoxylin, eosin, gland_size, nucleus_size = rng.lognormal(0, [0.12, 0.18, 0.10, 0.07])
        return cls(haematoxylin * staining, eosin * staining, gland_size, nucleus_size, rng.normal(0, 0.2))


def write_cohort(folder: Path, seed: int = 0, patients: int = 24) -> Path:
    """Write tiles of patients from two sites, each patient with one label, and return the path of their manifest."""
    rows = []
    for number in range(patients):
        rng = np.random.default_rng([seed, number])
        patient, label = f"P{number + 1:03}", LABELS[number % len(LABELS)]
        site = list(_SITES)[number // len(LABELS) % len(_SITES)]
        look = Look.at_random(rng, _SITES[site])
        for tile in range(1, TILES_PER_PATIENT + 1):
            case = f"{patient}-{tile}"
            with atomic(folder / "images" / f"{case}.jpg") as temporary:
                Image.fromarray(draw_tile(label, rng, look)).save(temporary, "JPEG", quality=92, subsampling=0)
            rows.append((case, f"images/{case}.jpg", patient, label, site, MPP))
    write_table(
        folder / "manifest.csv", pd.DataFrame(rows, columns=["case", "image", "patient", "label", "site", "mpp"])
    )
    return folder / "manifest.csv"


def draw_tile(
    label: str, seed: int | np.random.Generator = 0, look: Look | None = None, side_px: int = 256, mpp: float = MPP
) -> np.ndarray:
    """An RGB tile: large folded glands (`benign`), small round ones (`G3`), fused ones (`G4`) or sheets (`G5`)."""
    if label not in LABELS:
        raise InputError(f"there is no phantom of '{label}'. {suggest(label, LABELS)}")
    rng, look = np.random.default_rng(seed), look or Look()
    section = _Section(rng, look, side_px * _OVERSAMPLING, mpp / _OVERSAMPLING)
    severity = LABELS.index(label) + look.drift + rng.normal(0, 0.15)
    glands = _place_glands(rng, severity, look.gland_size, side_px * mpp)
    section.add_stroma()
    for kind, centre, radius in glands:
        section.add_gland(kind, centre, radius)
    return section.photograph(side_px)


def _place_glands(
    rng: np.random.Generator, severity: float, size: float, side_um: float
) -> list[tuple[str, complex, float]]:
    """The kind, centre and radius of each gland. Points in the plane are complex numbers, in micrometres."""
    tries = int(170 * (side_um / 256 + 0.2) ** 2)
    # One draw decides a whole neighbourhood, or else the small glands would fill every gap between the large ones.
    offsets = rng.normal(0, 0.28, (int(side_um // 128) + 1,) * 2)
    kinds, centres, radii = [], np.empty(0, complex), np.empty(0)
    for x, y, share in rng.random((tries, 3)):
        kind = LABELS[int(np.clip(round(severity + offsets[int(x * len(offsets)), int(y * len(offsets))]), 0, 3))]
        centre = (1.2 * complex(x, y) - 0.1 - 0.1j) * side_um
        radius = size * np.interp(share, (0, 1), _GLAND_RADIUS_UM[kind])
        spacing = {"benign": 1.15, "G3": 1.1, "G4": 0.9, "G5": 0.7}[kind]
        if (np.abs(centres - centre) > spacing * (radii + radius)).all():
            kinds.append(kind)
            centres, radii = np.append(centres, centre), np.append(radii, radius)
    return list(zip(kinds, centres, radii, strict=True))


class _Section:
    """The concentrations of haematoxylin and eosin over a square of tissue."""

    def __init__(self, rng: np.random.Generator, look: Look, side_px: int, mpp: float) -> None:
        self.rng, self.look, self.side_px, self.mpp = rng, look, side_px, mpp
        self.stains = np.zeros((side_px, side_px, 2), np.float32)

    def add_stroma(self) -> None:
        """Wavy pink fibres, with spindle-shaped nuclei along them."""
        angle = self.rng.uniform(0, np.pi)
        y, x = np.indices((self.side_px,) * 2, np.float32) * np.float32(self.mpp)
        along = x * float(np.cos(angle)) + y * float(np.sin(angle))
        across = y * float(np.cos(angle)) - x * float(np.sin(angle)) + 7 * self._noise(55)
        grain = self.rng.standard_normal((128, 32), np.float32)
        fibres = cv2.remap(grain, along / 16, across / 1.8, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        eosin = np.maximum(0.36 + 0.13 * fibres + 0.05 * self._noise(30), 0.03)
        self.stains = cv2.merge([0.2 * eosin, eosin])
        side_um = self.side_px * self.mpp
        centres = self.rng.random((int(side_um**2 / 650), 2)) @ [side_um, 1j * side_um]
        self._add_nuclei(centres, angle + self.rng.normal(0, 0.25, len(centres)), 4.6, 1.3)

    def add_gland(self, kind: str, centre: complex, radius: float) -> None:
        rim = self._outline(radius, 0.11)
        if kind in ("benign", "G3"):
            self._fill(centre + rim * (1 + 1.2 / radius), (0.06, 0.16))
        self._fill(centre + rim, (0.13, 0.20) if kind == "benign" else (0.26, 0.24))
        if kind == "benign":
            folds = np.abs(np.sin(np.linspace(0, np.pi, len(rim)) * (radius // 7) + np.angle(self._outline(1, 0.3))))
            self._fill(centre + rim * np.maximum(1 - (12 + 12 * folds**3) / np.abs(rim), 0.1), _CLEAR)
            self._line(centre, rim, depth_um=1.5, spacing_um=10, half_axes_um=(3.2, 1.4))  # the basal cells
            self._line(centre, rim, depth_um=6.5, spacing_um=5.5, half_axes_um=(2.1, 2.9))
        elif kind == "G3":
            self._fill(centre + rim * np.maximum(1 - 11.5 / np.abs(rim), 0.12), _CLEAR)
            self._line(centre, rim, depth_um=4, spacing_um=7.5, half_axes_um=(2.8, 3.2))
        else:
            cells = self._scatter(rim, 9.0 if kind == "G4" else 8.5, margin_um=3)
            for hole in self._scatter(rim, 29, margin_um=13) if kind == "G4" else ():
                size = self.rng.uniform(4, 10)
                self._fill(centre + hole + self._outline(size, 0.1), _CLEAR)
                cells = cells[np.abs(cells - hole) > size + 3.5]
            self._add_nuclei(centre + cells, self.rng.uniform(0, np.pi, len(cells)), 3.4, 2.8)

    def photograph(self, side_px: int) -> np.ndarray:
        mottled = self.stains * (1 + 0.16 * cv2.merge([self._noise(1.4), self._noise(2.2)]))
        colours = np.stack([_HAEMATOXYLIN * self.look.haematoxylin, _EOSIN * self.look.eosin], axis=1)
        stains = cv2.GaussianBlur(cv2.resize(mottled, (side_px, side_px), interpolation=cv2.INTER_AREA), (0, 0), 0.45)
        light = 246 * np.exp(-1.45 * cv2.transform(stains, colours))
        return (light + self.rng.standard_normal((side_px, side_px, 1), np.float32)).clip(0, 255).astype(np.uint8)

    def _noise(self, grain_um: float) -> np.ndarray:
        cells = int(self.side_px * self.mpp / grain_um) + 2
        coarse = self.rng.standard_normal((cells, cells), np.float32)
        return cv2.resize(coarse, (self.side_px,) * 2, interpolation=cv2.INTER_CUBIC)

    def _outline(self, radius: float, roughness: float) -> np.ndarray:
        """A closed, lobed curve around the origin."""
        angles, lobes = np.linspace(0, 2 * np.pi, 120), np.arange(2, 6)
        waves = np.cos(np.outer(angles, lobes) + self.rng.uniform(0, 2 * np.pi, len(lobes)))
        return radius * np.exp(1j * angles + waves @ (self.rng.normal(0, roughness, len(lobes)) * (2 / lobes) ** 1.5))

    def _scatter(self, rim: np.ndarray, spacing_um: float, margin_um: float) -> np.ndarray:
        """Points of a shaken honeycomb that lie within `rim`."""
        steps = np.arange(-(reach := int(1.2 * np.abs(rim).max() / spacing_um) + 1), reach + 1)
        points = (steps[:, None] + steps * np.exp(1j * np.pi / 3)).ravel() * np.exp(1j * self.rng.uniform(0, np.pi))
        points = spacing_um * (points + self.rng.normal(0, 0.16, (len(points), 2)) @ [1, 1j])
        limit = np.interp(np.angle(points), np.angle(rim), np.abs(rim), period=2 * np.pi)
        return points[np.abs(points) < limit - margin_um]

    def _line(
        self, centre: complex, rim: np.ndarray, depth_um: float, spacing_um: float, half_axes_um: tuple[float, float]
    ) -> None:
        """A row of nuclei just inside `rim`."""
        path = rim * (1 - depth_um / np.abs(rim))
        walked = np.abs(np.diff(path, prepend=path[0])).cumsum()
        points = np.interp(np.arange(0, walked[-1] - spacing_um / 2, spacing_um), walked, path)
        points += self.rng.normal(0, 0.6, (len(points), 2)) @ [1, 1j]
        self._add_nuclei(centre + points, np.angle(points) + np.pi / 2, *half_axes_um)

    def _add_nuclei(self, centres: np.ndarray, angles: np.ndarray, half_length: float, half_width: float) -> None:
        around = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        oval = (half_length * np.cos(around) + 1j * half_width * np.sin(around)) * self.look.nucleus_size
        sizes, darkness = self.rng.lognormal(0, [[0.13], [0.2]], (2, len(centres)))
        outlines = self._vertices(centres[:, None] + (sizes * np.exp(1j * angles))[:, None] * oval)
        for outline, haematoxylin in zip(outlines, darkness.tolist(), strict=True):
            cv2.fillConvexPoly(self.stains, outline, (0.9 * haematoxylin, 0.2), shift=4)

    def _fill(self, outline: np.ndarray, stains: tuple[float, float]) -> None:
        cv2.fillPoly(self.stains, [self._vertices(outline)], stains, shift=4)

    def _vertices(self, points: np.ndarray) -> np.ndarray:
        return np.rint(np.stack([points.real, points.imag], axis=-1) * (16 / self.mpp)).astype(np.int32)
