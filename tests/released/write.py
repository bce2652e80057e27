"""Store models and tables of today's format, from synthetic data: `python tests/released/write.py`.

Run it once for each new format version. The folders of earlier versions stay as they are.
"""

import shutil
import tempfile
from pathlib import Path

import pandas as pd

import gleason
from gleason.histology import phantoms as histology_phantoms
from gleason.learn.catalogue import LEARNERS
from gleason.model.file import FORMAT_VERSION
from gleason.mri import phantoms as mri_phantoms

FOLDER = Path(__file__).parent / f"format-{FORMAT_VERSION}"
MODELS = {  # name: (tables, options)
    "histology": (["histology.csv"], {}),
    "mri": (["mri.csv"], {}),
    "fused": (["histology.csv", "clinical.csv"], {"features": "psa,finding"}),
    "low-rank": (["clinical.csv"], {"learner": {"kind": "mkl", "exact_rows": 0, "landmarks": 20}}),
} | {kind: (["clinical.csv"], {"learner": {"kind": kind}}) for kind in LEARNERS}


def write_tables(scratch):
    for name, phantoms, every in [("histology", histology_phantoms, 6), ("mri", mri_phantoms, 2)]:
        phantoms.write_cohort(scratch / name)
        gleason.extract(gleason.read_cohort(scratch / name / "manifest.csv")[::every], out=scratch / f"{name}.csv")
        shutil.copy(scratch / f"{name}.csv", FOLDER)
        sidecar = (scratch / f"{name}.json").read_text()
        (FOLDER / f"{name}.json").write_text(sidecar.replace(scratch.as_posix(), "/phantoms"))
    clinical = pd.read_csv(FOLDER / "histology.csv", usecols=["patient", "label"])
    grade = clinical["label"].map({"benign": 0, "G3": 1, "G4": 2, "G5": 3})
    clinical = clinical.assign(psa=4 + 3 * grade + clinical.index % 5, finding=["smooth", "firm", "hard"] * 8)
    clinical.to_csv(FOLDER / "clinical.csv", index=False)


if __name__ == "__main__":
    FOLDER.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        write_tables(Path(scratch).resolve())
    answers = []
    for name, (tables, options) in MODELS.items():
        if "learner" in options:
            options = {"recipe": gleason.Recipe(name=name, modality="table", **options), "features": "psa,finding"}
        paths = [FOLDER / table for table in tables]
        graded = gleason.train(paths, out=FOLDER / f"{name}.gleason", **options).grade(*paths)
        answers.append(graded.filter(regex="^p_")[:6].round(6).assign(model=name, tables=" ".join(tables)))
    pd.concat(answers).to_csv(FOLDER / "answers.csv", index=False)
