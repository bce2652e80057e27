"""A one-vs-all support vector machine on standardised features."""

from typing import Literal

import numpy as np
from pydantic import Field

from gleason.learn.base import Sample
from gleason.learn.kernels.bank import Space
from gleason.learn.kernels.functions import Kernel
from gleason.learn.kernels.machine import Cost, KernelMachine
from gleason.learn.kernels.projection import Projection


def standardised_space(values: np.ndarray, linear: bool = False) -> Space:
    """All p columns under the linear kernel or exp(-|x - y|^2 / p)."""
    n_columns = values.shape[1]
    kernel = Kernel.linear() if linear else Kernel.gaussian((n_columns / 2) ** 0.5)
    return Space("all", (Projection.fit(values, np.arange(n_columns), variance_share=1),), (kernel,))


class SVM(KernelMachine):
    C: tuple[Cost, ...] = Field((0.1, 1.0, 10.0, 100.0), min_length=1)
    kernel: Literal["gaussian", "linear"] = "gaussian"

    def spaces(self, sample: Sample) -> list[Space]:
        return [standardised_space(sample.values, linear=self.kernel == "linear")]
