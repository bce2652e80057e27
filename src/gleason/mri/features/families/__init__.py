"""One module per feature family.

Each has `NAMES`, its default features in PyRadiomics' order, and `features(subject, wanted) -> {name: value}`, which
leaves out what is undefined. The subject is a `Solid` for a shape family and a `Region` for the others. Those also have
`kernel_features(kernels, wanted) -> {name: a value for each kernel}`, which counts anew and shares the formulas.
"""

from functools import cache
from importlib import import_module
from types import ModuleType

SHAPE_FAMILIES = ("shape", "shape2D")
FAMILIES = (*SHAPE_FAMILIES, "firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")
DEFAULT_FAMILIES = tuple(name for name in FAMILIES if name != "shape2D")


@cache
def family(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name.lower()}")
