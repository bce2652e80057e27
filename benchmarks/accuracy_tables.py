"""A recipe's AUC on each of 22 public radiomics tables, as the mean of three shuffles.

python benchmarks/accuracy_tables.py [RECIPE]
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import gleason

TABLES = Path(os.environ.get("GLEASON_DATA", "../shared/data")) / "radiomics-tables"
SEEDS = (0, 1, 2)


def mean_auc(path: Path, recipe: str) -> float:
    table = pd.read_csv(path)
    features = table.drop(columns=["ID", "Target"]).add_prefix("radiomics__")
    cases = pd.DataFrame({"patient": table.index, "label": np.where(table["Target"], "cancer", "benign")})
    cohort = pd.concat([cases, features], axis=1)
    runs = (gleason.evaluate(cohort, recipe=recipe, seed=seed, jobs=1, quiet=True) for seed in SEEDS)
    return float(np.mean([run.metrics["roc_area"]["value"] for run in runs]))


if __name__ == "__main__":
    areas = []
    for table_path in sorted(TABLES.glob("*.csv.gz")):
        areas.append(mean_auc(table_path, (sys.argv[1:] or ["table"])[0]))
        print(f"{table_path.name.removesuffix('.csv.gz')}: {areas[-1]:.3f}", flush=True)
    print(f"Mean of {len(areas)} tables: {np.mean(areas):.3f}")
