import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from skimage.feature import graycomatrix, graycoprops

from gleason.core.cooccurrence import STATISTICS, TEXTBOOK_TWENTY, cooccurrence_statistics


@st.composite
def matrices(draw):
    """Four directions' counts from a picture with some grain, as scikit-image lays them out."""
    levels, random = draw(st.integers(3, 40)), np.random.default_rng(draw(st.integers(0, 999)))
    picture = (random.integers(0, levels, (12, 12)).repeat(draw(st.integers(1, 3)), axis=1)).astype(np.uint8)
    return graycomatrix(picture, [1], np.arange(4) * np.pi / 4, levels, symmetric=draw(st.booleans()))


def described(counts):
    return dict(zip(STATISTICS, cooccurrence_statistics(counts).T, strict=True))


@given(matrices())
def test_the_statistics_that_scikit_image_has(counts):
    found = described(counts[:, :, 0].transpose(2, 0, 1))
    theirs = {
        "Contrast": graycoprops(counts, "contrast"),
        "DifferenceAverage": graycoprops(counts, "dissimilarity"),
        "Idm": graycoprops(counts, "homogeneity"),
        "JointEnergy": graycoprops(counts, "ASM"),
        "Correlation": graycoprops(counts, "correlation"),
        "JointAverage": graycoprops(counts, "mean") + 1,  # its levels start at 0
        "SumSquares": graycoprops(counts, "variance"),
        "JointEntropy": graycoprops(counts, "entropy") / np.log(2),
    }
    for name, values in theirs.items():
        np.testing.assert_allclose(found[name], values[0], rtol=1e-9, atol=1e-12, err_msg=name)


@given(matrices())
def test_the_others_against_their_textbook_sums(counts):
    p = counts[:, :, 0, 1] / counts[:, :, 0, 1].sum()
    (i, j), n = np.indices(p.shape) + 1, len(p)
    rows, columns, gap, centred = p.sum(1), p.sum(0), abs(i - j), i + j - (p * (i + j)).sum()
    independent = np.outer(rows, columns)
    information = entropy(p.ravel(), independent.ravel(), base=2)
    expected = {
        "Autocorrelation": (p * i * j).sum(),
        "MaximumProbability": p.max(),
        "SumAverage": (p * (i + j)).sum(),
        "ClusterTendency": (p * centred**2).sum(),
        "ClusterShade": (p * centred**3).sum(),
        "ClusterProminence": (p * centred**4).sum(),
        "SumEntropy": entropy(np.bincount((i + j).ravel(), p.ravel()), base=2),
        "DifferenceEntropy": entropy(np.bincount(gap.ravel(), p.ravel()), base=2),
        "DifferenceVariance": (p * (gap - (p * gap).sum()) ** 2).sum(),
        "Id": (p / (1 + gap)).sum(),
        "Idn": (p / (1 + gap / n)).sum(),
        "Idmn": (p / (1 + (gap / n) ** 2)).sum(),
        "InverseVariance": (p[gap > 0] / gap[gap > 0] ** 2).sum(),
        "Imc1": -information / max(entropy(rows, base=2), entropy(columns, base=2)),
        "Imc2": np.sqrt(1 - np.exp(-2 * information)),
        "MCC": np.linalg.svd(p / np.sqrt(independent + 1e-300), compute_uv=False)[1],
    }
    found = dict(zip(expected, cooccurrence_statistics(7 * p[None], list(expected))[0], strict=True))
    assert found == pytest.approx(expected, rel=1e-7, abs=1e-9)


def test_a_flat_picture_and_an_empty_matrix():
    found = described(np.array([[[0, 0], [0, 5]], [[0, 0], [0, 0]]]))
    flat = {"JointAverage": 2, "Contrast": 0, "Correlation": 1, "JointEnergy": 1, "JointEntropy": 0, "Imc2": 0}
    assert {name: found[name][0] for name in flat} == pytest.approx(flat, abs=1e-12)
    assert all(np.isnan(values[1]) for values in found.values())


def test_the_papers_twenty_are_twenty_different_statistics():
    assert len(set(TEXTBOOK_TWENTY.values()) & set(STATISTICS)) == 20
