"""The pathology encoders that are known by name, with what their model cards say and their files do not."""

from dataclasses import dataclass
from typing import Literal

Colour = tuple[float, float, float]
Tokens = Literal["class", "mean", "both"]


@dataclass(frozen=True)
class Known:
    hub_name: str
    tokens: Tokens = "class"
    normalisation: tuple[Colour, Colour] | None = None  # mean and standard deviation
    mpp: float = 0.5
    input_px: int = 224


KNOWN = {
    "phikon-v2": Known("owkin/phikon-v2"),
    "uni": Known("MahmoodLab/UNI"),
    "virchow2": Known("paige-ai/Virchow2", "both"),
    "h-optimus-0": Known(
        "bioptimus/H-optimus-0", normalisation=((0.707223, 0.578729, 0.703617), (0.211883, 0.230117, 0.177517))
    ),
    "midnight": Known("kaiko-ai/midnight", "both", ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))),
}


def known(model: str) -> Known | None:
    """By the last part of a name on the Hub, or of a folder's path."""
    return KNOWN.get(model.replace("\\", "/").rstrip("/").rpartition("/")[2].casefold())
