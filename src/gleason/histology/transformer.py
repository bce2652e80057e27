"""H&E features as a scikit-learn transformer."""

from pathlib import Path
from typing import Any

from gleason.features.modalities import RecipeSource
from gleason.features.transformer import Errors, FeatureTransformer


class HistologyTransformer(FeatureTransformer):
    """The features that `gleason.extract` gives for H&E images, for a scikit-learn `Pipeline`.

    `X` is a table with a manifest's columns, or the path of each image. A slide's row is the mean of its tiles'.

    Parameters
    ----------
    recipe : str, path or Recipe
        Whose features to compute. Its selection and learner play no part.
    mpp : float, optional
        Micrometres per pixel of the images without an `mpp` cell. It overrides the files' own.
    errors : {"raise", "nan"}
        Whether a case that cannot be measured, such as a blank tile, is an `InputError`, or a row of NaN.
    jobs : int or None
        Processes to use; None for one a core.
    cache : bool or path
        The feature cache, which lets cross-validation measure each case once.

    Attributes
    ----------
    recipe_ : Recipe
        The recipe with the scale that `fit` settled, to which `transform` brings every image.

    Examples
    --------
    >>> features = HistologyTransformer(mpp=0.5).fit_transform(["a.png", "b.png"])  # doctest: +SKIP
    """

    _modality, _columns = "histology", ("image",)

    def __init__(
        self,
        recipe: RecipeSource = "histology",
        *,
        mpp: float | None = None,
        errors: Errors = "raise",
        jobs: int | None = 1,
        cache: str | Path | bool = True,
    ) -> None:
        self.recipe, self.mpp, self.errors, self.jobs, self.cache = recipe, mpp, errors, jobs, cache

    def _reading(self) -> dict[str, Any]:
        return {"mpp": self.mpp}
