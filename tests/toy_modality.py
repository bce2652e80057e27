"""A modality whose "images" are text files, for testing everything around a modality without one."""

import os
import time
from pathlib import Path

import numpy as np

from gleason.core.case import FeatureRow
from gleason.core.errors import InputError, NotGradable
from gleason.features.extraction import extract_in_parts
from gleason.features.modality import Modality, failure_row
from gleason.features.recipe import Recipe
from gleason.features.table import joined


class Toy(Modality):
    """A file holds a number, several (one row each), `blank`, `crash` or nonsense. Each reading is logged."""

    def __init__(self, log=None, pause_s=0.0, gain=1, learner="logistic", own_groups=None):
        recipe = Recipe(name="toy", modality="histology", features={"toy": {"gain": gain}}, learner={"kind": learner})
        super().__init__(recipe, own_groups)
        self.log, self.pause_s = log, pause_s

    @staticmethod
    def spelt_out(_recipe):
        return {}

    def resolve(self, cases):
        return self.recipe

    def check(self, case):
        self._numbers(case)
        return []

    def extract(self, cases):
        return [self._rows(case) for case in cases]

    def draw(self, case, part):
        return []

    def _numbers(self, case):
        text = case.image.read_text()
        if text == "crash":
            os.abort()
        if text == "blank":
            raise NotGradable("there is no tissue.")
        try:
            return [float(word) for word in text.split()]
        except ValueError:
            raise InputError("this is no image.") from None

    def _rows(self, case):
        if self.log:
            with Path(self.log).open("a") as log:
                print(case.id, os.getpid(), file=log)
        time.sleep(self.pause_s)
        try:
            numbers = self._numbers(case)
        except (InputError, NotGradable) as error:
            return [failure_row(error)]
        gain = self.recipe.features["toy"]["gain"]
        return [
            FeatureRow(
                ("toy__value", "toy__third"),
                np.array([gain * number, number / 3]),
                part={"roi": str(roi)} if len(numbers) > 1 else {},
            )
            for roi, number in enumerate(numbers, 1)
        ]


def toy_cohort(folder, contents):
    """The path of a manifest with one file for each of `contents`."""
    folder.mkdir(exist_ok=True)
    lines = ["image,patient,label"]
    for number, content in enumerate(contents):
        (folder / f"{number}.png").write_text(str(content))
        lines.append(f"{number}.png,P{number},G{3 + number % 2}")
    (folder / "manifest.csv").write_text("\n".join(lines) + "\n")
    return folder / "manifest.csv"


def readings(log):
    """(case, process id) of each reading so far."""
    return [line.split() for line in log.read_text().splitlines()] if log.exists() else []


def extract_features(cohort, modality, options):
    return joined(extract_in_parts(cohort, modality, options))
