"""A modality's features as a scikit-learn transformer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gleason.cohort.cohort import Cohort
from gleason.cohort.reading import load_cohort
from gleason.core.arguments import require_choice
from gleason.core.errors import InputError
from gleason.features.extractor import Extractor
from gleason.features.modalities import WORDS, RecipeSource, recipe_for, require_kind
from gleason.features.recipe import Recipe
from gleason.features.table import joined
from gleason.run.options import RunOptions

Errors = Literal["raise", "nan"]


class FeatureTransformer(TransformerMixin, BaseEstimator):
    """Cases in, a row of features for each out. `fit` learns only what a recipe leaves to the cohort's file headers."""

    _modality: ClassVar[str]
    _columns: ClassVar[Sequence[str]]  # of an array of paths

    recipe: RecipeSource
    errors: Errors
    jobs: int | None
    cache: str | Path | bool

    def fit(self, X: Any, y: Any = None) -> Self:
        """Settle the recipe's scale or sequences, as `recipe_`. `y` is not used."""
        require_choice("errors", self.errors, ("raise", "nan"))
        (cohort, _), extractor = self._cohort(X), self._extractor()
        recipe = self._recipe(cohort)
        if recipe.modality != self._modality:
            raise InputError(f"{type(self).__name__} takes a recipe for {WORDS[self._modality]}, not {recipe.name}.")
        require_kind(cohort, recipe)
        self.recipe_ = extractor.resolve(cohort, recipe)
        self._names = list(extractor.modality(self.recipe_).names)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The features, of shape (cases, features). An undefined one is NaN."""
        check_is_fitted(self)
        cohort, of_case = self._cohort(X)
        rows = joined(self._extractor().extract(cohort, self.recipe_), renumber=False).rows
        if rows.index.has_duplicates:
            raise InputError(
                f"{cohort.locate(rows.index[rows.index.duplicated()][0])} has several lesions or slices, and a "
                "transformer gives one row for each case. Give each lesion a row, and name it in the column `roi`."
            )
        if self.errors == "raise" and len(bad := rows[rows["status"] != "ok"]):
            raise InputError(
                f"{len(bad):,} of {len(rows):,} cases have no features. The first, {bad['case'].iloc[0]}: "
                f"{bad['message'].iloc[0]} Leave such cases out, or set errors='nan' for rows of NaN."
            )
        return rows.reindex(columns=self._names).to_numpy(np.float64)[of_case]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of `gleason.extract`, `<group>__<name>`. `input_features` is not used."""
        check_is_fitted(self)
        return np.array(self._names, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string, tags.transformer_tags.preserves_dtype = False, True, []
        return tags

    def _recipe(self, cohort: Cohort) -> Recipe:
        return recipe_for(cohort, self.recipe)

    def _reading(self) -> dict[str, Any]:
        """The options of `read_cohort`."""
        return {}

    def _extractor(self) -> Extractor:
        return Extractor(RunOptions(self.jobs, cache=self.cache, quiet=True))

    def _cohort(self, cases: Any) -> tuple[Cohort, np.ndarray]:
        """The distinct cases, since a bootstrap repeats some; and the row of each given case."""
        if not isinstance(cases, pd.DataFrame):
            paths = np.asarray(cases, object)
            paths = paths[:, None] if paths.ndim == 1 else paths
            if paths.shape[1:] != (len(self._columns),) or not all(isinstance(p, str | Path) for p in paths.flat):
                raise InputError(
                    f"{type(self).__name__} takes a table with a manifest's columns, or for each case the path of its "
                    f"{' and '.join(self._columns)}. It was given {type(cases).__name__} of shape {np.shape(paths)}."
                )
            cases = pd.DataFrame(paths.astype(str), columns=self._columns)
        of_case, _ = pd.factorize(pd.util.hash_pandas_object(cases.astype(str), index=False))
        distinct = cases.iloc[np.unique(of_case, return_index=True)[1]].reset_index(drop=True)
        return load_cohort(distinct, **self._reading()), of_case
