"""Learners and what surrounds them: arrays in, arrays out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gleason.learn.kernels.mkl_classifier import MKLClassifier
    from gleason.learn.kernels.mkl_problem import solve_mkl
    from gleason.learn.kernels.mkl_solvers import MKLSolution

__all__ = ["MKLClassifier", "MKLSolution", "solve_mkl"]

_MODULES = {"MKLClassifier": "mkl_classifier", "MKLSolution": "mkl_solvers", "solve_mkl": "mkl_problem"}


def __getattr__(name: str) -> Any:
    """Numba and scikit-learn are imported only when they are asked for."""
    if name not in _MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.kernels.{_MODULES[name]}"), name)
