"""Multiple kernel learning as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from gleason.core.errors import InputError, suggest
from gleason.core.features import SEPARATOR, feature_column, group_of
from gleason.learn.base import Sample
from gleason.learn.learners.mkl import DEFAULT_COSTS, MKL, PAPER_DEGREES, PAPER_SIGMAS
from gleason.learn.pipeline import Fitting, fit_classifier

Columns = Sequence[int] | Sequence[str] | slice | int | str


@dataclass(eq=False, repr=False)
class MKLClassifier(ClassifierMixin, BaseEstimator):
    """SVMs on a learnt sum of kernels over named groups of columns, with calibrated probabilities.

    `groups` maps a name to its columns: positions, a slice, or a DataFrame's column names. Other columns are
    ignored. Without it, columns named `<group>__<name>` form their groups, and the rest form the group `all`.
    `C` is one value or several. It is chosen, and the probabilities are calibrated, on `inner_folds` folds.
    The other parameters are those of the learner `mkl`. NaN stands for a missing value.

    After `fit`, `kernel_weights_` is {group: {kernel: weight}}, `group_weights_` its sums, and `C_` the chosen C.
    """

    groups: Mapping[str, Columns] | None = None
    _: KW_ONLY
    C: float | Sequence[float] = DEFAULT_COSTS
    sigmas: Sequence[float] = PAPER_SIGMAS
    degrees: Sequence[int] = PAPER_DEGREES
    linear: bool = False
    variance_share: float = 0.9
    solver: str = "newton"
    tolerance: float = 0.01
    inner_folds: int = 3
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike, patients: ArrayLike | None = None) -> Self:
        """Rows that share a value of `patients` stay together in the inner folds."""
        values, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        check_consistent_length(values, patients)
        self.classes_, labels = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds one class, and MKL needs at least two.")
        settings = {name: value for name, value in self.get_params().items() if name in MKL.model_fields}
        learner = MKL.parse(settings | {"C": np.atleast_1d(self.C).tolist()}, "MKLClassifier")
        fitting = Fitting.parse({"inner_folds": self.inner_folds}, "MKLClassifier")

        # Groups go by number, since a user's name for one may hold the separator.
        groups = self._group_positions()
        self._columns = np.concatenate(list(groups.values()))
        names = tuple(feature_column(str(k), str(i)) for k, columns in enumerate(groups.values()) for i in columns)
        codes = np.arange(len(labels)) if patients is None else np.unique(patients, return_inverse=True)[1]
        sample = Sample(values[:, self._columns], names, labels, codes, np.ones(len(labels)))
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        self._classifier, _ = fit_classifier(sample, (), learner, fitting, seed)

        self.C_ = self._classifier.tuned
        self.kernel_weights_ = dict(zip(groups, self._classifier.scorer.kernel_weights().values(), strict=True))
        self.group_weights_ = {name: sum(weights.values()) for name, weights in self.kernel_weights_.items()}
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        values = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        return self._classifier.predict(values[:, self._columns]).probabilities

    def predict(self, X: ArrayLike) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _group_positions(self) -> dict[str, np.ndarray]:
        names = list(getattr(self, "feature_names_in_", [""] * self.n_features_in_))
        if self.groups is None:
            owners = np.array([group_of(name) if SEPARATOR in name else "all" for name in names])
            return {owner: np.flatnonzero(owners == owner) for owner in dict.fromkeys(owners.tolist())}
        if not (isinstance(self.groups, Mapping) and self.groups):
            raise InputError(f"groups must map each name to its columns, as {{'colour': [0, 1]}}, not {self.groups}.")
        return {group: _positions(group, columns, names) for group, columns in self.groups.items()}


def _positions(group: str, columns: Columns, names: list[str]) -> np.ndarray:
    wanted = columns if isinstance(columns, slice) else np.atleast_1d(columns).tolist()
    if isinstance(wanted, list) and any(isinstance(name, str) for name in wanted):
        known = {name: position for position, name in enumerate(names) if name}
        if missing := [name for name in wanted if name not in known]:
            remedy = suggest(str(missing[0]), known) if known else "Pass a DataFrame, or give positions."
            raise InputError(f"group '{group}': X has no column '{missing[0]}'. {remedy}")
        wanted = [known[name] for name in wanted]
    try:
        positions = np.arange(len(names))[wanted]
    except (IndexError, TypeError):
        raise InputError(f"group '{group}': {columns!r:.60} are not among X's {len(names)} columns.") from None
    if not positions.size:
        raise InputError(f"group '{group}' has no columns.")
    return positions
