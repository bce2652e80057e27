"""Whether the site gives the label away, so that a model can score well by recognising stains or scanners."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

SIGNIFICANCE = 0.01
STRONG_ASSOCIATION = 0.3  # Cramér's V
CLEAR_GAIN = 0.05  # rare classes can hold the site's balanced accuracy at chance, however strong the association


@dataclass(frozen=True)
class SiteLeak:
    balanced_accuracy: float  # of guessing each patient's label from the site and the other patients
    chance: float
    cramers_v: float
    p_value: float
    one_site_classes: dict[str, str]  # {label: the only site that has it}

    @property
    def gives_label_away(self) -> bool:
        return self.p_value < SIGNIFICANCE and self.cramers_v >= STRONG_ASSOCIATION

    @property
    def message(self) -> str:
        only = "".join(f" Every {label} case is from {site}." for label, site in self.one_site_classes.items())
        evidence = (
            f"alone it reaches a balanced accuracy of {self.balanced_accuracy:.2f}, where chance is {self.chance:.2f}"
            if self.balanced_accuracy >= self.chance + CLEAR_GAIN
            else f"the sites' shares of the classes differ widely (Cramér's V is {self.cramers_v:.2f})"
        )
        return (
            f"The site gives the label away: {evidence}.{only} A model may learn the site's stain or scanner in place "
            "of the grade. Judge it with `evaluate --split site`, or within one site."
        )


def site_leak(labels: Iterable[str], sites: Iterable[str], patients: Iterable[object]) -> SiteLeak | None:
    """How well the site alone predicts the label. None unless there are two sites and two labels.

    Each distinct (patient, site, label) counts once. The guess for it is the label c with the largest P(site | c)
    among the other patients, which is the rule that maximises balanced accuracy; ties share the credit.
    Cramér's V = sqrt(chi² / (n (min(sites, labels) - 1))), with Pearson's chi² of the table of sites by labels.
    """
    from scipy.special import chdtrc

    units = pd.DataFrame({"label": list(labels), "site": list(sites), "patient": list(patients)}).drop_duplicates()
    units = units[(units["label"] != "") & (units["site"] != "")]
    (label, label_names), (site, site_names), (patient, _) = (pd.factorize(units[name], sort=True) for name in units)
    if min(len(label_names), len(site_names)) < 2:
        return None
    one_hot = np.eye(len(label_names))[label]
    counts, of_patient, of_visit = (
        pd.DataFrame(one_hot).groupby(key).transform("sum").to_numpy() for key in (site, patient, [patient, site])
    )
    totals = one_hot.sum(axis=0)
    likelihood = (counts - of_visit) / np.maximum(totals - of_patient, 1)
    best = likelihood == likelihood.max(axis=1, keepdims=True)
    credit = (best * one_hot).sum(axis=1) / best.sum(axis=1)

    table = counts[np.unique(site, return_index=True)[1]]
    expected = np.outer(table.sum(axis=1), totals) / len(units)
    chi2 = ((table - expected) ** 2 / expected).sum()
    return SiteLeak(
        balanced_accuracy=float((credit @ one_hot / totals).mean()),
        chance=1 / len(label_names),
        cramers_v=float(np.sqrt(chi2 / (len(units) * (min(table.shape) - 1)))),
        p_value=float(chdtrc((table.shape[0] - 1) * (table.shape[1] - 1), chi2)),
        one_site_classes={
            name: site_names[column.argmax()]
            for name, column in zip(label_names, table.T, strict=True)
            if column.max() == column.sum()
        },
    )
