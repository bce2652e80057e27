"""Multiple kernel learning over feature groups as in the shearlet paper, and that paper's fixed kernels."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from gleason.learn.base import Sample
from gleason.learn.kernels.bank import Space
from gleason.learn.kernels.functions import Kernel
from gleason.learn.kernels.machine import Cost, KernelMachine, Solver
from gleason.learn.kernels.projection import Projection

PAPER_ROWS = 60
PAPER_SIGMAS = (0.5, 1.0, 2.0, 5.0, 7.0, 10.0, 15.0, 20.0, 100.0, 1000.0)
PAPER_DEGREES = (1, 2, 3)
DEFAULT_COSTS = (1.0, 10.0, 100.0, 1000.0)

Sigma = Annotated[float, Field(ge=1e-6, le=1e6)]
Degree = Annotated[int, Field(ge=1, le=10)]


class _PaperMachine(KernelMachine):
    C: tuple[Cost, ...] = Field(DEFAULT_COSTS, min_length=1)
    variance_share: float = Field(0.9, gt=0, le=1)  # that PCA keeps of each group; 1 skips PCA

    def cost(self, candidate: float) -> float:
        """The paper's C goes with unit-trace kernels on 60 rows. On n rows its like is C n / 60, and a kernel of
        trace n with C / 60 is that same SVM.
        """
        return candidate / PAPER_ROWS

    def _projections(self, sample: Sample) -> dict[str, Projection]:
        return {name: Projection.fit(sample.values, at, self.variance_share) for name, at in sample.groups.items()}

    def _concatenated(self, sample: Sample, *kernels: Kernel) -> list[Space]:
        return [Space("all", tuple(self._projections(sample).values()), kernels)]


class _ManyKernels(_PaperMachine):
    sigmas: tuple[Sigma, ...] = Field(PAPER_SIGMAS, max_length=100)
    degrees: tuple[Degree, ...] = Field(PAPER_DEGREES, max_length=10)

    @model_validator(mode="after")
    def _must_have_a_kernel(self) -> Self:
        if not self._kernels():
            raise ValueError("there is no kernel: give at least one of `sigmas` and `degrees`")
        return self

    def _kernels(self) -> tuple[Kernel, ...]:
        gaussians = map(Kernel.gaussian, dict.fromkeys(self.sigmas))
        return (*gaussians, *map(Kernel.polynomial, dict.fromkeys(self.degrees)))


class MKL(_ManyKernels):
    """Every kernel on every feature group, with weights that the one-vs-all SVMs learn together."""

    linear: bool = False
    solver: Solver = "newton"
    tolerance: float = Field(0.01, ge=1e-6, lt=1)  # the relative duality gap at which the solver stops

    def _kernels(self) -> tuple[Kernel, ...]:
        return super()._kernels() + ((Kernel.linear(),) if self.linear else ())

    def spaces(self, sample: Sample) -> list[Space]:
        kernels = self._kernels()
        return [Space(name, (projection,), kernels) for name, projection in self._projections(sample).items()]

    def _solver(self) -> tuple[Solver, float]:
        return self.solver, self.tolerance


class AverageKernel(_ManyKernels):
    def spaces(self, sample: Sample) -> list[Space]:
        return self._concatenated(sample, *self._kernels())


class ProductKernel(_ManyKernels):
    def spaces(self, sample: Sample) -> list[Space]:
        return self._concatenated(sample, Kernel.geometric_mean(self._kernels()))


class PolynomialKernel(_PaperMachine):
    degree: Degree = 3

    def spaces(self, sample: Sample) -> list[Space]:
        return self._concatenated(sample, Kernel.polynomial(self.degree))


class GaussianKernel(_PaperMachine):
    """Of `sigmas`, the one nearest to the data's own scale, sqrt(total variance / 2)."""

    sigmas: tuple[Sigma, ...] = Field(PAPER_SIGMAS, min_length=1)

    def spaces(self, sample: Sample) -> list[Space]:
        (space,) = self._concatenated(sample, Kernel.linear())
        scale = np.sqrt(max(space(sample.values).var(axis=0).sum(), 1e-12) / 2)
        sigma = min(self.sigmas, key=lambda each: abs(np.log(each / scale)))
        return [Space(space.name, space.projections, (Kernel.gaussian(sigma),))]
