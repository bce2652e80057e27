"""Radiomic features as a scikit-learn transformer."""

from pathlib import Path

from gleason.cohort.cohort import Cohort
from gleason.features.modalities import ParamsSource, RecipeSource, recipe_for
from gleason.features.recipe import Recipe
from gleason.features.transformer import Errors, FeatureTransformer


class RadiomicsTransformer(FeatureTransformer):
    """The features that `gleason.extract` gives for MRI lesions, for a scikit-learn `Pipeline`.

    `X` is a table with a manifest's columns, or an (image, mask) pair of paths for each lesion.

    Parameters
    ----------
    recipe : str, path or Recipe
        Whose features to compute. Its selection and learner play no part.
    params : path or dict, optional
        A PyRadiomics parameter file, in place of the recipe's settings.
    errors : {"raise", "nan"}
        Whether a case that cannot be measured is an `InputError`, or a row of NaN.
    jobs : int or None
        Processes to use; None for one a core.
    cache : bool or path
        The feature cache, which lets cross-validation measure each case once.

    Attributes
    ----------
    recipe_ : Recipe
        The recipe with the sequences that `fit` found.

    Examples
    --------
    >>> lesions = gleason.read_cohort("manifest.csv")  # doctest: +SKIP
    >>> features = RadiomicsTransformer(params={"binWidth": 10}).fit_transform(lesions)  # doctest: +SKIP
    """

    _modality, _columns = "mri", ("image", "mask")

    def __init__(
        self,
        recipe: RecipeSource = "mri",
        *,
        params: ParamsSource | None = None,
        errors: Errors = "raise",
        jobs: int | None = 1,
        cache: str | Path | bool = True,
    ) -> None:
        self.recipe, self.params, self.errors, self.jobs, self.cache = recipe, params, errors, jobs, cache

    def _recipe(self, cohort: Cohort) -> Recipe:
        return recipe_for(cohort, self.recipe, self.params)
