"""Find, in an exam's folder, the series that a model's sequence stands for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from gleason.core.errors import InputError
from gleason.mri.geometry.volume import Volume
from gleason.mri.io.contrast import Contrast, contrast_named, words_of
from gleason.mri.io.dicom.headers import files_under, read_headers, shown
from gleason.mri.io.dicom.series import read_stack
from gleason.mri.io.dicom.stacks import Choice, Stack, choice_of, choose, stacks_in
from gleason.mri.io.volume_files import read_volume, volume_files

HIGH_B = 600  # s/mm²; the least that is taken for a high b-value
_PLANES = ("sag", "cor", "tra")  # by the axis that is normal to them
_FAT_SUPPRESSED = {"fs", "fatsat", "spair", "spir"}
_MASKS = re.compile(r"\b(mask|seg|label|roi|lesion|outline|gland)")
_MOST_LISTED = 30


@dataclass(frozen=True)
class _Candidate:
    """A DICOM stack or a volume file."""

    choice: str  # the text that picks it
    title: str
    name: str
    contrast: Contrast | None
    plane: str
    b_value: float | None
    read: Callable[[], Volume]
    is_whole: bool = True

    def __str__(self) -> str:
        return f"'{self.choice}' ({self.title})" if self.title else f"'{self.choice}'"


@dataclass(frozen=True)
class Exam:
    """The volumes under a folder."""

    folder: Path
    stacks: Sequence[Stack]
    candidates: Sequence[_Candidate]  # the stacks first, in their order

    @classmethod
    def at(cls, folder: Path, mask: Path | None) -> "Exam":
        paths = files_under(folder)
        headers, damaged = read_headers(paths)
        stacks = stacks_in(headers)
        files = [path for path in volume_files(paths) if not _MASKS.search(words_of(path.name))]
        files = [path for path in files if not (mask and path.samefile(mask))]
        found = [_of_stack(stack, stacks, folder, damaged) for stack in stacks]
        return cls(folder, stacks, found + [_of_file(path, folder) for path in files])

    def find(self, sequence: str, is_adc: bool, chosen: Choice) -> Volume:
        """The one volume that suits the sequence, among those that `chosen` leaves, with a remark that names it."""
        where = str(self.folder)
        if chosen.series or chosen.volume:
            named = [each for each in self.candidates[len(self.stacks) :] if each.choice == chosen.series]
            taken = named[0] if named else self.candidates[self.stacks.index(choose(self.stacks, chosen, where))]
            return _read(taken, "")
        fitting = self._fitting(sequence, Contrast.ADC if is_adc else contrast_named(sequence), chosen.b_value)
        whole = [each for each in fitting if each.is_whole] or fitting
        if highest := max((each.b_value or 0 for each in whole if each.contrast is Contrast.DWI), default=0):
            whole = [each for each in whole if each.b_value in (highest, None)]
        if len(whole) != 1:
            offered = whole or self.candidates
            listed = "; ".join(map(str, offered[:_MOST_LISTED])) + "; ..." * (len(offered) > _MOST_LISTED)
            raise InputError(
                f"{where} holds {len(whole) or 'no'} series that may be `image_{sequence}`. Choose one, with "
                f"--series '{sequence}: CHOICE' or in a manifest's column `series_{sequence}`: {listed or 'none'}."
            )
        broken = [str(each) for each in fitting if not each.is_whole and each is not whole[0]]
        return _read(whole[0], f", as {' and '.join(broken)} cannot be read whole" if broken else "")

    def _fitting(self, sequence: str, contrast: Contrast | None, b_value: float | None) -> list[_Candidate]:
        wanted, plane = set(words_of(sequence).split()), _plane_named(sequence)
        found = [each for each in self.candidates if each.plane == plane]
        if contrast in (None, Contrast.OTHER):
            return [each for each in found if wanted <= set(words_of(each.name).split())]
        found = [each for each in found if each.contrast is contrast]
        if contrast is Contrast.T2:
            suppressed = bool(wanted & _FAT_SUPPRESSED)
            return [each for each in found if bool(set(words_of(each.name).split()) & _FAT_SUPPRESSED) == suppressed]
        if (b_value := _b_named(sequence) if b_value is None else b_value) is not None:
            return [each for each in found if each.b_value is not None and abs(each.b_value - b_value) < 0.5]
        return [each for each in found if contrast is Contrast.ADC or each.b_value is None or each.b_value >= HIGH_B]


def _read(taken: _Candidate, why: str) -> Volume:
    volume = taken.read()
    return replace(volume, remarks=(f"is {'series ' * bool(taken.title)}{taken}{why}", *volume.remarks))


def _of_stack(stack: Stack, stacks: Sequence[Stack], folder: Path, damaged: Sequence[Path]) -> _Candidate:
    try:
        is_whole = bool(stack.slice_step_mm())
    except InputError:
        is_whole = False
    name, plane = stack.series.description, _PLANES[int(np.abs(stack.frames[0].axes[:, 2]).argmax())]
    read = partial(read_stack, stack, f"{folder} (series {stack.series.series_number})", damaged)
    b_value = _b_named(name) if stack.b_value is None else stack.b_value
    return _Candidate(str(choice_of(stack, stacks)), stack.title, name, stack.contrast, plane, b_value, read, is_whole)


def _of_file(path: Path, folder: Path) -> _Candidate:
    name, read = path.name, partial(read_volume, path)
    return _Candidate(shown(path, folder), "", name, contrast_named(name), _plane_named(name), _b_named(name), read)


def _plane_named(name: str) -> str:
    found = re.search(r"(?:\b|t2w?)(sag|cor)(ittal|onal)?\b", words_of(name))
    return found[1] if found else "tra"


def _b_named(name: str) -> float | None:
    found = re.findall(r"\bb ?=? ?(\d+)\b", words_of(name))
    return float(found[0]) if len(found) == 1 else None
