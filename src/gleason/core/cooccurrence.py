"""Statistics of grey-level co-occurrence matrices (Haralick et al. 1973; Soh and Tsatsoulis 1999; Clausi 2002)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gleason.core.compiled import compiled
from gleason.core.maximal_correlation import falls_apart, maximal_correlation

# In the order in which `_describe` writes them.
STATISTICS = (
    *("JointAverage", "SumSquares", "Autocorrelation", "Correlation", "JointEnergy", "MaximumProbability"),
    *("JointEntropy", "Imc1", "Imc2"),
    *("SumAverage", "ClusterTendency", "ClusterShade", "ClusterProminence", "SumEntropy"),
    *("DifferenceAverage", "DifferenceVariance", "Contrast", "DifferenceEntropy"),
    *("Id", "Idn", "Idm", "Idmn", "InverseVariance", "MCC"),
)
_COLUMN = {name: column for column, name in enumerate(STATISTICS)}
_OF_CELLS = {"JointEnergy", "MaximumProbability", "JointEntropy"}  # these need no marginal distribution
_OF_ENTROPIES = {"JointEntropy", "Imc1", "Imc2", "SumEntropy", "DifferenceEntropy"}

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
    values = np.full((len(cells.bounds) - 1, len(names)), np.nan)
    chosen, named = np.array([_COLUMN[name] for name in names]), set(names)
    _describe(*cells, levels, bool(named - _OF_CELLS), bool(named & _OF_ENTROPIES), "MCC" in named, chosen, values)
    return values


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
    with_marginals: bool,
    with_entropies: bool,
    with_mcc: bool,
    chosen: np.ndarray,
    values: np.ndarray,
) -> None:
    """A voxel map has millions of small matrices, so none allocates anything, or visits levels beyond its own."""
    most_cells = 0
    for m in range(len(values)):
        most_cells = max(most_cells, bounds[m + 1] - bounds[m])
    all_shares, marginals, found = np.empty(most_cells), np.empty(5 * n), np.empty(len(STATISTICS))
    lanczos, ramp, links = np.empty((6, 4 * n + 4)), np.empty(n), np.empty(64, np.uint64)
    for i in range(n):
        ramp[i] = i + math.sin(1.0 + i * i)  # near the usual answer of `maximal_correlation`, yet free of any symmetry

    for m in range(len(values)):
        own = slice(bounds[m], bounds[m + 1])
        rows, columns, own_counts = all_rows[own], all_columns[own], counts[own]
        if len(rows) == 0:
            continue
        shares, total, energy, largest = all_shares[: len(rows)], 0.0, 0.0, 0.0
        for cell in range(len(shares)):
            total += own_counts[cell]
        for cell in range(len(shares)):
            p = shares[cell] = own_counts[cell] / total
            energy += p * p
            largest = max(largest, p)
        joint = entropy_bits(shares) if with_entropies else np.nan
        found[4], found[5], found[6] = energy, largest, joint

        if with_marginals:
            low, high = rows[0], rows[0]
            for cell in range(len(shares)):
                low, high = min(low, rows[cell], columns[cell]), max(high, rows[cell], columns[cell])
            span = int(np.int64(high) - np.int64(low) + 1)
            marginals[: 5 * span] = 0.0
            by_row, by_column = marginals[:span], marginals[span : 2 * span]
            by_difference, by_sum = marginals[2 * span : 3 * span], marginals[3 * span : 5 * span - 1]
            for cell in range(len(shares)):
                row, column, p = rows[cell] - low, columns[cell] - low, shares[cell]
                by_row[row] += p
                by_column[column] += p
                by_sum[row + column] += p
                by_difference[max(row, column) - min(row, column)] += p

            row_mean, row_variance, _, _ = moments(by_row, low + 1.0)
            column_mean, column_variance, _, _ = moments(by_column, low + 1.0)
            sum_mean, tendency, shade, prominence = moments(by_sum, 2.0 * low + 2.0)
            difference_mean, difference_variance, _, _ = moments(by_difference, 0.0)
            covariance = (tendency - row_variance - column_variance) / 2
            flat = min(row_variance, column_variance) < _ROUNDING**2
            correlation = 1.0 if flat else covariance / math.sqrt(row_variance * column_variance)

            imc1 = imc2 = sum_entropy = difference_entropy = mcc = 0.0
            if with_entropies:
                of_rows, of_columns = entropy_bits(by_row), entropy_bits(by_column)
                sum_entropy, difference_entropy = entropy_bits(by_sum), entropy_bits(by_difference)
                information = of_rows + of_columns - joint
                if information > _ROUNDING:
                    imc1, imc2 = -information / max(of_rows, of_columns), math.sqrt(1 - math.exp(-2 * information))

            inverse = inverse_normalised = moment = moment_normalised = inverse_variance = 0.0
            for d in range(span):
                p = by_difference[d]
                inverse += p / (1 + d)
                inverse_normalised += p / (1 + d / n)
                moment += p / (1 + d * d)
                moment_normalised += p / (1 + d * d / (n * n))
                inverse_variance += p / (d * d) if d else 0.0

            if with_mcc and span <= len(links) and falls_apart(rows, columns, low, span, links):
                mcc = 1.0
            elif with_mcc:
                mcc = maximal_correlation(rows, columns, shares, low, by_row, by_column, ramp, lanczos)
            every = (
                row_mean, row_variance, covariance + row_mean * column_mean, correlation, energy, largest,
                joint, imc1, imc2,
                sum_mean, tendency, shade, prominence, sum_entropy,
                difference_mean, difference_variance, difference_variance + difference_mean * difference_mean,
                difference_entropy,
                inverse, inverse_normalised, moment, moment_normalised, inverse_variance, mcc,
            )  # fmt: skip
            for k in range(len(every)):
                found[k] = every[k]
        for k in range(len(chosen)):
            values[m, k] = found[chosen[k]]
