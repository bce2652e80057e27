"""An evaluation as Python's users get it: with its tables and plots, and a view of itself for notebooks."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Self

import pandas as pd

from gleason.evaluation import results
from gleason.model.dataset import Dataset

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Evaluation(results.Evaluation):
    """What `evaluate` returns. `metrics` is what metrics.json holds, and `predictions` what predictions.csv holds.

    Each `plot_` method draws on the Matplotlib axes `ax`, by default those of a new figure, and returns them.
    """

    dataset: Dataset | None = field(default=None, repr=False)

    @classmethod
    def of(cls, found: results.Evaluation, dataset: Dataset | None = None) -> Self:
        return cls(found.name, found.metrics, found.held_out, tuple(map(cls.of, found.others)), found.report, dataset)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """What the folder tables/ holds, by name: "cohort", "detection", "tripod_ai" and so on."""
        from gleason.report.checklists import checklists_of
        from gleason.report.tables import tables_of

        return tables_of(self) | (checklists_of(self, self.dataset) if self.dataset else {})

    @property
    def methods(self) -> str:
        """A paragraph on what was run, with its references. Those in `others` have none of their own."""
        from gleason.report.methods import methods_of

        return str(methods_of(self, self.dataset)) if self.dataset else ""

    def plot_roc(self, ax: "Axes | None" = None, *, by_class: bool = False) -> "Axes":
        """ROC curves for cancer and significant cancer, or of compared recipes; or of each class against the rest."""
        return self._plot("roc_by_class" if by_class else "roc", ax)

    def plot_calibration(self, ax: "Axes | None" = None) -> "Axes":
        """Observed against predicted risk."""
        return self._plot("calibration", ax)

    def plot_decision_curve(self, ax: "Axes | None" = None) -> "Axes":
        """Net benefit by threshold, beside acting on all and on none."""
        return self._plot("decision_curve", ax)

    def plot_confusion(self, ax: "Axes | None" = None) -> "Axes":
        """The confusion matrix, shaded by each row's shares."""
        return self._plot("confusion", ax)

    def plot_subgroups(self, ax: "Axes | None" = None) -> "Axes":
        """The AUC of each site, scanner and subgroup of `by`."""
        return self._plot("subgroups", ax)

    def plot_readers(self, ax: "Axes | None" = None) -> "Axes":
        """Kappa of each pair among the `readers` and the model."""
        return self._plot("readers", ax)

    def plot_permutations(self, ax: "Axes | None" = None) -> "Axes":
        """The AUC beside those of the `permutations`."""
        return self._plot("permutations", ax)

    def plot_learning_curve(self, ax: "Axes | None" = None) -> "Axes":
        """AUC and balanced accuracy by the number of training patients. It needs `learning_curve=True`."""
        return self._plot("learning_curve", ax)

    def _plot(self, name: str, ax: "Axes | None") -> "Axes":
        from gleason.report import plots
        from gleason.report.notebook import plotted

        return plotted(lambda axes: getattr(plots, name)(axes, self), ax)

    def _repr_html_(self) -> str:
        from gleason.report.notebook import evaluation_html

        return evaluation_html(self)
