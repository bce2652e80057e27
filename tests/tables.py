"""Synthetic cohorts that are only a table, on which a whole study runs in a moment."""

import numpy as np
import pandas as pd

QUICK = {"jobs": 1, "quiet": True}


def table_cohort(patients=60, rows_each=2, effect=2.0, labels=("benign", "G3", "G4"), seed=0):
    """`x` rises with the grade, `noise` does not, and a patient's rows are near-copies."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), rows_each)
    grade = patient % len(labels)

    def column():
        return random.normal(size=patients)[patient] + random.normal(0, 0.05, len(patient))

    return pd.DataFrame(
        {
            "case": [f"case-{row}" for row in range(len(patient))],
            "patient": [f"person-{each}" for each in patient],
            "site": np.array(["north", "south"])[patient // len(labels) % 2],
            "label": np.array(labels)[grade],
            "x": effect * grade + column(),
            "noise": column(),
        }
    )


def saved(table, path):
    table.to_csv(path, index=False)
    return path
