"""Statistics of grey-level co-occurrence matrices (Haralick et al. 1973; Soh and Tsatsoulis 1999; Clausi 2002)."""

import math
from collections.abc import Sequence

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
    values = np.full((len(counts), len(STATISTICS)), np.nan)
    _describe(np.ascontiguousarray(counts, dtype=np.float64), "MCC" in names, values)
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
def _describe(counts: np.ndarray, with_mcc: bool, values: np.ndarray) -> None:
    n = counts.shape[1]
    rows, columns, shares = np.empty(n * n, np.uint32), np.empty(n * n, np.uint32), np.empty(n * n)
    for m in range(len(counts)):
        cells, total = 0, 0.0
        for i in range(n):  # list the occupied cells, without a branch to mispredict
            for j in range(n):
                rows[cells], columns[cells], shares[cells] = i, j, counts[m, i, j]
                cells += counts[m, i, j] > 0
        if cells == 0:
            continue
        for cell in range(cells):
            total += shares[cell]
        by_row, by_column, by_sum, by_difference = np.zeros(n), np.zeros(n), np.zeros(2 * n), np.zeros(n)
        energy = largest = 0.0
        for cell in range(cells):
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

        joint, of_rows, of_columns = entropy_bits(shares[:cells]), entropy_bits(by_row), entropy_bits(by_column)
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

        mcc = _maximal_correlation(rows, columns, shares[:cells], by_row, by_column) if with_mcc else np.nan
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
    """Of a tridiagonal matrix with eigenvalues in [0, 1], by Newton's method on its determinant, from above.

    `beside[k]` joins rows k - 1 and k.
    """
    x = 1.0 + 1e-9
    while True:
        pivot, slope = x - diagonal[0], 1.0
        log_slope = slope / pivot
        for k in range(1, len(diagonal)):
            ratio = beside[k] / pivot
            pivot, slope = x - diagonal[k] - beside[k] * ratio, 1 + slope * ratio * ratio
            log_slope += slope / pivot
        if not 0 < log_slope < 1e15:
            return min(max(x, 0.0), 1.0)
        x -= 1 / log_slope
