"""Which errors an evaluation shows, and in which colours."""

import pandas as pd

from gleason.core.grades import BENIGN, GROUPS, PATTERNS
from gleason.report.colours import colour_of
from gleason.report.evaluation import gravest_errors


def test_missed_high_grade_cancer_comes_before_surer_errors():
    classes = ["benign", "G3", "G4", "G5"]
    answers = [
        ("benign", "G5", 0.99),
        ("G5", "G3", 0.95),
        ("G3", "benign", 0.9),
        ("G4", "G4", 0.9),
        ("G5", "benign", 0.4),
        ("G5", "benign", 0.6),
    ]
    graded = pd.DataFrame(
        {"case": str(at), "patient": str(at), "label": label, "predicted": answer}
        | {f"p_{name}": sureness if name == answer else (1 - sureness) / 3 for name in classes}
        for at, (label, answer, sureness) in enumerate(answers)
    )
    assert list(gravest_errors(graded, classes)["case"]) == ["5", "4", "2", "1", "0"]


def test_classes_that_share_a_figure_differ_in_colour():
    scores = [f"{primary}+{secondary}" for primary in "345" for secondary in "345"]
    for classes in (PATTERNS, GROUPS, scores, ("insignificant", "significant"), ("cancer",)):
        assert len(set(map(colour_of, [BENIGN, "suspicious", "ink", *classes]))) == len(classes) + 3
