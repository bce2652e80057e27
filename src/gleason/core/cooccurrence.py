"""Statistics of grey-level co-occurrence matrices (Haralick et al. 1973; Soh and Tsatsoulis 1999; Clausi 2002)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gleason.core.compiled import compiled

# In the order in which `_describe` writes them.
STATISTICS = (
    *("JointAverage", "SumSquares", "Autocorrelation", "Correlation", "JointEnergy", "MaximumProbability"),
    *("JointEntropy", "Imc1", "Imc2"),
    *("SumAverage", "ClusterTendency", "ClusterShade", "ClusterProminence", "SumEntropy"),
    *("DifferenceAverage", "DifferenceVariance", "Contrast", "DifferenceEntropy"),
    *("Id", "Idn", "Idm", "Idmn", "InverseVariance", "MCC"),
)
_COLUMN = {name: column for column, name in enumerate(STATISTICS)}

# The twenty of the shearlet paper, under its names for them.
TEXTBOOK_TWENTY = {
    "energy": "JointEnergy",
    "correlation": "Correlation",
    "entropy": "JointEntropy",
    "autocorrelation": "Autocorrelation",
    "contrast": "Contrast",
    "cluster_prominence": "ClusterProminence",
    "cluster_shade": "ClusterShade",
    "dissimilarity": "DifferenceAverage",
    "homogeneity": "Idm",
    "maximum_probability": "MaximumProbability",
    "sum_of_squares": "SumSquares",
    "sum_average": "SumAverage",
    "sum_variance": "ClusterTendency",
    "sum_entropy": "SumEntropy",
    "difference_variance": "DifferenceVariance",
    "difference_entropy": "DifferenceEntropy",
    "information_correlation_1": "Imc1",
    "information_correlation_2": "Imc2",
    "inverse_difference": "Idn",
    "inverse_difference_moment": "Idmn",
}

_EPSILON = 2.0**-52
_ROUNDING = 1e-13  # an information or a variance below this is zero


class Cells(NamedTuple):
    """The occupied cells of m matrices, each once: matrix k has those from `bounds[k]` up to `bounds[k + 1]`."""

    rows: np.ndarray  # uint32, from 0
    columns: np.ndarray
    counts: np.ndarray  # float64
    bounds: np.ndarray


def cooccurrence_statistics(counts: np.ndarray, names: Sequence[str] = STATISTICS) -> np.ndarray:
    """The named statistics, shape (m, len(names)), of m matrices of counts, shape (m, n, n). An empty one gives NaN.

    Each matrix is scaled to sum to 1, giving p(i, j) for the levels i, j = 1..n; it need not be symmetric. With E the
    mean under p, and H the entropy in bits:

    - JointAverage E[i], SumSquares var(i), Autocorrelation E[ij], Correlation cov(i, j) / (sd(i) sd(j)) or 1 if flat,
      JointEnergy Σp², MaximumProbability max p, JointEntropy H(i, j);
    - with I = H(i) + H(j) - H(i, j): Imc1 -I / max(H(i), H(j)), Imc2 sqrt(1 - exp(-2 I));
    - of s = i + j: SumAverage E[s], SumEntropy H(s); ClusterTendency, ClusterShade and ClusterProminence are its
      second, third and fourth central moments;
    - of d = |i - j|: DifferenceAverage E[d], DifferenceVariance, DifferenceEntropy, Contrast E[d²], Id E[1 / (1 + d)],
      Idm E[1 / (1 + d²)], Idn and Idmn the same of d / n, InverseVariance E[1 / d²; d > 0];
    - MCC, the second singular value of p(i, j) / sqrt(p(i) p(j)). It is computed only when named.

    >>> cooccurrence_statistics(np.array([[[1, 1], [0, 2]]]), ["Contrast", "JointEnergy"]).tolist()
    [[0.25, 0.375]]
    """
    return cell_statistics(Cells(*_occupied(np.ascontiguousarray(counts, np.float64))), counts.shape[1], names)


def cell_statistics(cells: Cells, levels: int, names: Sequence[str]) -> np.ndarray:
    """`cooccurrence_statistics` for matrices that are mostly empty."""
    values = np.full((len(cells.bounds) - 1, len(STATISTICS)), np.nan)
    _describe(*cells, levels, "MCC" in names, values)
    return values if names is STATISTICS else values[:, [_COLUMN[name] for name in names]]


@compiled
def entropy_bits(shares: np.ndarray) -> float:
    """-Σ p log2(p + ε). The ε is PyRadiomics', and shows only where the entropy is zero."""
    total = 0.0
    for share in shares:
        if share > 0:
            total -= share * math.log(share + _EPSILON)
    return total / math.log(2.0)


@compiled
def moments(shares: np.ndarray, first: float) -> tuple[float, float, float, float]:
    """The mean and the second to fourth central moments of a distribution over first, first + 1, ..."""
    mean = second = third = fourth = 0.0
    for k in range(len(shares)):
        mean += shares[k] * (first + k)
    for k in range(len(shares)):
        offset = first + k - mean
        weighted = shares[k] * offset * offset
        second += weighted
        third += weighted * offset
        fourth += weighted * offset * offset
    return mean, second, third, fourth


@compiled
def _occupied(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    rows, columns = np.empty(matrices.size, np.uint32), np.empty(matrices.size, np.uint32)
    counts, bounds, cell = np.empty(matrices.size), np.zeros(len(matrices) + 1, np.int64), np.uint64(0)
    for m in range(len(matrices)):
        for i in range(matrices.shape[1]):
            for j in range(matrices.shape[2]):
                rows[cell], columns[cell], counts[cell] = i, j, matrices[m, i, j]
                cell += np.uint64(matrices[m, i, j] > 0)  # without a branch to mispredict
        bounds[m + 1] = cell
    return rows, columns, counts, bounds


@compiled
def _describe(
    all_rows: np.ndarray,
    all_columns: np.ndarray,
    counts: np.ndarray,
    bounds: np.ndarray,
    n: int,
    with_mcc: bool,
    values: np.ndarray,
) -> None:
    for m in range(len(values)):
        own = slice(bounds[m], bounds[m + 1])
        rows, columns, shares, total = all_rows[own], all_columns[own], counts[own].copy(), 0.0
        if len(shares) == 0:
            continue
        for count in shares:
            total += count
        by_row, by_column, by_sum, by_difference = np.zeros(n), np.zeros(n), np.zeros(2 * n), np.zeros(n)
        energy = largest = 0.0
        for cell in range(len(shares)):
            i, j, p = np.int64(rows[cell]), np.int64(columns[cell]), shares[cell] / total
            shares[cell] = p
            by_row[i] += p
            by_column[j] += p
            by_sum[i + j] += p
            by_difference[abs(i - j)] += p
            energy += p * p
            largest = max(largest, p)

        row_mean, row_variance, _, _ = moments(by_row, 1.0)
        column_mean, column_variance, _, _ = moments(by_column, 1.0)
        sum_mean, tendency, shade, prominence = moments(by_sum, 2.0)
        difference_mean, difference_variance, _, _ = moments(by_difference, 0.0)
        covariance = (tendency - row_variance - column_variance) / 2
        flat = min(row_variance, column_variance) < _ROUNDING**2
        correlation = 1.0 if flat else covariance / math.sqrt(row_variance * column_variance)

        joint, of_rows, of_columns = entropy_bits(shares), entropy_bits(by_row), entropy_bits(by_column)
        information = of_rows + of_columns - joint
        imc1 = imc2 = 0.0
        if information > _ROUNDING:
            imc1, imc2 = -information / max(of_rows, of_columns), math.sqrt(1 - math.exp(-2 * information))

        inverse = inverse_normalised = moment = moment_normalised = inverse_variance = 0.0
        for d in range(n):
            p = by_difference[d]
            inverse += p / (1 + d)
            inverse_normalised += p / (1 + d / n)
            moment += p / (1 + d * d)
            moment_normalised += p / (1 + d * d / (n * n))
            inverse_variance += p / (d * d) if d else 0.0

        mcc = _maximal_correlation(rows, columns, shares, by_row, by_column) if with_mcc else np.nan
        found = (
            row_mean, row_variance, covariance + row_mean * column_mean, correlation, energy, largest,
            joint, imc1, imc2,
            sum_mean, tendency, shade, prominence, entropy_bits(by_sum),
            difference_mean, difference_variance, difference_variance + difference_mean * difference_mean,
            entropy_bits(by_difference),
            inverse, inverse_normalised, moment, moment_normalised, inverse_variance, mcc,
        )  # fmt: skip
        for column in range(len(found)):
            values[m, column] = found[column]


@compiled
def _maximal_correlation(
    rows: np.ndarray, columns: np.ndarray, shares: np.ndarray, by_row: np.ndarray, by_column: np.ndarray
) -> float:
    """Lanczos iteration on f(i) -> E[E[f | j] | i] over functions of mean zero, whose top eigenvalue is MCC²."""
    n = len(by_row)
    most_steps = 4 * n + 4
    diagonal, beside = np.empty(most_steps), np.empty(most_steps)
    previous, current, following, given_column = np.zeros(n), np.zeros(n), np.empty(n), np.empty(n)
    for i in range(n):
        following[i] = i + math.sin(1.0 + i * i)  # near the usual answer, a ramp, yet free of any symmetry
    top, steps = 0.0, 0
    while steps < most_steps:
        mean = variance = 0.0
        for i in range(n):
            mean += by_row[i] * following[i]
        for i in range(n):
            variance += by_row[i] * (following[i] - mean) * (following[i] - mean)
        if variance < 1e-20:
            break
        norm = beside[steps] = math.sqrt(variance)
        for i in range(n):
            previous[i], current[i] = current[i], (following[i] - mean) / norm
            following[i] = given_column[i] = 0.0
        for cell in range(len(shares)):
            given_column[columns[cell]] += shares[cell] * current[rows[cell]]
        along = 0.0
        for j in range(n):
            if by_column[j] > 0:
                given_column[j] /= by_column[j]
                along += by_column[j] * given_column[j] * given_column[j]
        for cell in range(len(shares)):
            following[rows[cell]] += shares[cell] * given_column[columns[cell]]
        for i in range(n):
            following[i] = following[i] / by_row[i] - along * current[i] - norm * previous[i] if by_row[i] > 0 else 0.0
        diagonal[steps] = along
        steps += 1
        if steps % 2 == 0:
            before, top = top, _top_eigenvalue(diagonal[:steps], beside)
            if top - before <= 1e-12 * top:
                return math.sqrt(top)
    return math.sqrt(_top_eigenvalue(diagonal[:steps], beside)) if steps else 0.0


@compiled
def _top_eigenvalue(diagonal: np.ndarray, beside: np.ndarray) -> float:
    """Of a tridiagonal matrix with eigenvalues in [0, 1], by Laguerre's method on its determinant, from above.

    `beside[k]` joins rows k - 1 and k.
    """
    x, n = 1.0 + 1e-9, len(diagonal)
    while True:
        first = second = inverse = slope = curve = 0.0  # `first` and `second` are Σ 1 / (x - λ) and Σ 1 / (x - λ)²
        for k in range(n):  # the determinant is a product of pivots; `slope` and `curve` are derivatives over the pivot
            pull = beside[k] * beside[k] * inverse
            inverse = 1 / (x - diagonal[k] - pull)
            slope, curve = (1 + pull * slope) * inverse, pull * (curve - 2 * slope * slope) * inverse
            first += slope
            second += slope * slope - curve
        if not 0 < first < 1e14:
            return min(max(x, 0.0), 1.0)
        x -= n / (first + math.sqrt(max((n - 1) * (n * second - first * first), 0.0)))
