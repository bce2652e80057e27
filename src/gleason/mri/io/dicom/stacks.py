"""Sort DICOM frames into stacks of parallel slices, and choose one of them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gleason.core.errors import InputError
from gleason.mri.io.contrast import Contrast, contrast_named
from gleason.mri.io.dicom.headers import MASK_MODALITIES, Frame, Header, shown

SAME_PLACE_MM = 0.02
SAME_DIRECTION = 2e-3
_UNEVEN_SHARE = 0.1  # of the step between slices, or of a pixel; positions are often rounded to 0.1 mm
SKIPPING = 1.9  # times the stated step: every other slice is gone
_MOST_LISTED = 30


@dataclass(frozen=True)
class Stack:
    """One volume of a series, its frames in order of position."""

    series: Header
    frames: tuple[Frame, ...]
    whole: bool = True  # False if its series repeats some positions more often than others

    @property
    def b_value(self) -> float | None:
        return self.frames[0].b_value

    @property
    def title(self) -> str:
        details = (self.series.description, f"b={self.b_value:g}" if self.b_value else "", self.frames[0].contrast)
        return ", ".join(filter(None, (*details, f"{len(self.frames)} slice{'s' * (len(self.frames) > 1)}")))

    @property
    def contrast(self) -> Contrast | None:
        """By the image type, the description, the b-value or the timing."""
        described = contrast_named(self.series.description)
        if self.is_a("EADC") or self.is_a("EXP") or described is Contrast.OTHER:
            return Contrast.OTHER
        if self.is_a("ADC") or described is Contrast.ADC:
            return Contrast.ADC
        if self.b_value or self.is_a("DIFFUSION"):
            return Contrast.DWI
        return described or (Contrast.T2 if self.series.is_t2_weighted else None)

    def is_a(self, image_type: str) -> bool:
        return image_type in self.frames[0].contrast.split()

    def slice_step_mm(self) -> float:
        """The distance between slices. Raises `InputError` unless they make a regular grid."""
        first, last = self.frames[0], self.frames[-1]
        if first.is_mosaic:
            raise InputError("it is a mosaic, with its slices side by side in one image")
        if not self.whole:
            raise InputError("some slices are repeated more often than others, so files are missing or mixed in")
        if len(self.frames) == 1:
            return first.slice_spacing or first.thickness or 1.0
        offsets = (np.array([frame.position for frame in self.frames]) - first.position) @ first.axes
        steps = np.diff(offsets[:, 2])
        usual = np.sort(steps)[(len(steps) - 1) // 2]
        worst = int(np.argmax(np.abs(steps - usual)))
        if abs(steps[worst] - usual) > _UNEVEN_SHARE * usual:
            missing = round(steps[worst] / usual) - 1
            cause = f"{missing} slice{'s are' if missing > 1 else ' is'} missing" if missing > 0 else "they are uneven"
            raise InputError(
                f"there is a gap of {steps[worst]:.3g} mm between {_called(self.frames[worst])} and "
                f"{_called(self.frames[worst + 1])}, where slices are {usual:.3g} mm apart: {cause}"
            )
        # Some makers state the gap between slices as their spacing, so the thickness has to agree.
        if (stated := first.slice_spacing) and usual > SKIPPING * max(stated, first.thickness or 0):
            raise InputError(
                f"its slices are {usual:.3g} mm apart, where their headers say {stated:.3g} mm: "
                "slices are missing between them"
            )
        if (drift_mm := np.abs(offsets[:, :2]).max()) > max(0.5 * min(first.spacing), 0.15):
            raise InputError(f"its slices drift sideways by {drift_mm:.3g} mm, so they form no rectangular grid")
        return float(np.linalg.norm(np.subtract(last.position, first.position))) / len(steps)


def _called(frame: Frame) -> str:
    name = shown(frame.path, frame.path.parent)
    return f"frame {frame.index + 1} of {name}" if frame.index else name


def stacks_in(headers: Iterable[Header]) -> list[Stack]:
    """Every volume in these files, by series number, then b-value, then order of acquisition."""
    series: dict[tuple[str, str], list[Header]] = defaultdict(list)
    images = [header for header in headers if header.frames and header.modality not in MASK_MODALITIES]
    files = Counter(header.series_uid for header in images)
    for header in images:
        # Some anonymisers give every slice a series UID of its own.
        lone = files[header.series_uid] == len(header.frames) == 1
        name = f"{header.path.parent} {header.description}" if lone else header.series_uid
        series[header.series_number, name].append(header)
    stacks = []
    for key in sorted(series, key=lambda key: (len(key[0]), key)):
        frames = sorted((f for header in series[key] for f in header.frames), key=lambda f: (f.instance, f.index))
        found = [stack for alike in _alike(frames) for stack in _split_repeats(series[key][0], alike)]
        stacks += sorted(found, key=lambda stack: stack.b_value or 0)
    return stacks


def _alike(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Frames of one b-value, contrast and time point on parallel, equal planes. Copies of a file are left out."""
    groups: dict[tuple[object, ...], dict[object, Frame]] = defaultdict(dict)
    planes: list[tuple[float, ...]] = []
    for frame in frames:
        own = frame.orientation + frame.spacing
        plane = next((p for p in planes if max(abs(a - b) for a, b in zip(p, own, strict=True)) < SAME_DIRECTION), own)
        if plane is own:
            planes.append(own)
        key = (plane, frame.shape, frame.b_value)
        groups[key].setdefault((frame.uid, frame.instance, frame.index, frame.position), frame)
    return [volume for group in groups.values() for volume in _by_contrast(list(group.values()))]


def _by_contrast(frames: list[Frame]) -> list[list[Frame]]:
    """Echoes and time points are volumes only where they share positions; in one volume, they may vary by slice."""
    if len(_places(frames)) == len(frames):
        return [frames]
    volumes: dict[tuple[str, int], list[Frame]] = defaultdict(list)
    for frame in frames:
        volumes[frame.contrast, frame.time_point].append(frame)
    return list(volumes.values())


def _places(frames: Sequence[Frame]) -> list[np.ndarray]:
    """The indices of the frames at each position, from the lowest position up."""
    depths = np.array([frame.position for frame in frames]) @ frames[0].axes[:, 2]
    order = np.argsort(depths)
    return [np.sort(place) for place in np.split(order, np.flatnonzero(np.diff(depths[order]) > SAME_PLACE_MM) + 1)]


def _split_repeats(series: Header, frames: Sequence[Frame]) -> list[Stack]:
    """Where each position occurs n times, n stacks: the first acquired at each position, the second, ..."""
    places = _places(frames)
    repeats = {len(place) for place in places}
    return [Stack(series, tuple(frames[p[n]] for p in places), len(repeats) == 1) for n in range(min(repeats))]


@dataclass(frozen=True)
class Choice:
    """Narrows a list of stacks: by series number, description or UID; then by b-value; then by place, from 1."""

    series: str = ""
    b_value: float | None = None
    volume: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """
        >>> Choice.parse("ep2d diff, b=800")
        Choice(series='ep2d diff', b_value=800.0, volume=None)
        """
        pattern = re.compile(r"(?:^|[\s,;]+)(b|volume) ?= ?(\d+(?:\.\d+)?)(?=$|[\s,;])", re.IGNORECASE)
        given = {name.lower(): float(number) for name, number in pattern.findall(text)}
        volume = given.get("volume")
        return cls(pattern.sub("", text).strip(" ,;"), given.get("b"), None if volume is None else int(volume))

    def __str__(self) -> str:
        b_value = "" if self.b_value is None else f"b={self.b_value:g}"
        return " ".join(filter(None, (self.series, b_value, "" if self.volume is None else f"volume={self.volume}")))

    def over(self, default: "Choice") -> "Choice":
        """This choice, with what it leaves open taken from `default`."""
        b_value = default.b_value if self.b_value is None else self.b_value
        return Choice(self.series or default.series, b_value, default.volume if self.volume is None else self.volume)

    def among(self, stacks: Sequence[Stack]) -> list[Stack]:
        found = list(stacks)
        if wanted := " ".join(self.series.lower().split()):
            found = [
                stack
                for stack in found
                if wanted in (stack.series.series_number, stack.series.description.lower(), stack.series.series_uid)
            ]
        if self.b_value is not None:
            found = [stack for stack in found if stack.b_value is not None and abs(stack.b_value - self.b_value) < 0.5]
        if self.volume is not None:
            found = found[self.volume - 1 : self.volume] if self.volume > 0 else []
        return found


def choice_of(stack: Stack, stacks: Sequence[Stack]) -> Choice:
    """The shortest choice that leaves `stack` alone."""
    choice = Choice(stack.series.series_number)
    if len({other.b_value for other in choice.among(stacks)}) > 1:
        choice = Choice(choice.series, stack.b_value)
    places = [other is stack for other in choice.among(stacks)]
    return choice if len(places) == 1 else Choice(choice.series, choice.b_value, places.index(True) + 1)


def choose(stacks: Sequence[Stack], choice: Choice, name: str) -> Stack:
    """The one stack that `choice` leaves, localisers apart; or an error that lists what there is."""
    found = choice.among(stacks)
    found = [stack for stack in found if not stack.is_a("LOCALIZER")] or found
    if len(found) == 1:
        return found[0]
    offered = found or stacks
    listed = "; ".join(f"'{choice_of(stack, stacks)}' ({stack.title})" for stack in offered[:_MOST_LISTED])
    fitting = f" for '{choice}'" if str(choice) else ""
    raise InputError(
        f"{name} holds {f'{len(found)} volumes' if found else 'no volume'}{fitting}. Choose one, in the manifest's "
        f"column `series` or the recipe's setting `series`: {listed}{'; ...' * (len(offered) > _MOST_LISTED)}."
    )
