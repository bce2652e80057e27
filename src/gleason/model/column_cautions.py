"""What a reader must know of a table's own columns: those that give the label away, and those that are often empty."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import pandas as pd

from gleason.core.features import SEPARATOR, group_of
from gleason.features.named_columns import GROUP
from gleason.features.source import Source
from gleason.model.dataset import measured_by

GIVEAWAY = 0.9  # of the balanced accuracy of a column with few values
GIVEAWAY_AUC = 0.985
MOST_VALUES, LEAST_ROWS = 20, 16
OFTEN_EMPTY, OFTEN_EMPTY_AT_A_SITE = 0.2, 0.5
MOST_NAMED = 5


def column_cautions(rows: pd.DataFrame, sources: tuple[Source, ...]) -> Iterator[str]:
    """`rows` are usable. Features that we measured on images cannot hold the label, and are passed over."""
    for source, block in zip(sources, measured_by(rows, sources), strict=True):
        given = np.array([not source.from_images or group_of(name) == GROUP for name in source.features], bool)
        if given.any() and len(block):
            names = [name.removeprefix(GROUP + SEPARATOR) for name in compress(source.features, given)]
            values = pd.DataFrame(block.loc[:, given].to_numpy(float), block.index, names)
            whose = rows.loc[block.index, rows.columns.intersection(["label", "site"])] if sources[1:] else rows
            yield from _giveaways(values, whose["label"])
            yield from _gaps(values, whose.get("site"))


def _giveaways(values: pd.DataFrame, labels: pd.Series) -> Iterator[str]:
    """A column that tells each class from every other: by its order, or by its few values."""
    if len(values) < LEAST_ROWS or labels.nunique() < 2:
        return
    sample = np.unique(np.linspace(0, len(values) - 1, min(len(values), 2000)).astype(int))
    values, labels = values.iloc[sample], labels.iloc[sample]
    filled, classes = np.nan_to_num(values.to_numpy(), nan=-np.finfo(float).max), pd.factorize(labels)[0]
    sizes = np.bincount(classes)
    # The share of the variance in a column's ranks that lies between the classes, of the most that could.
    ranks = pd.DataFrame(filled).rank().to_numpy() - (len(filled) + 1) / 2
    between = ((np.eye(len(sizes))[classes].T @ ranks) ** 2 / sizes[:, None]).sum(axis=0)
    ordered = between >= (2 * GIVEAWAY_AUC - 1) ** 2 * (len(filled) ** 3 - (sizes**3.0).sum()) / 12
    found = dict.fromkeys(name.partition("=")[0] for name in values.columns[ordered])
    few = (np.diff(np.sort(filled, axis=0), axis=0) != 0).sum(axis=0) < min(MOST_VALUES, len(filled) / 4)
    columns: dict[str, list[int]] = {}  # a text is a column for each category
    for at in np.flatnonzero(few).tolist():
        columns.setdefault(values.columns[at].partition("=")[0], []).append(at)
    for name, own in columns.items():
        cells = np.unique(filled[:, own], axis=0, return_inverse=True)[1].ravel()
        np.add.at(counts := np.zeros((cells.max() + 1, len(sizes))), (cells, classes), 1)
        wrong, wrong_by_guessing = len(cells) - counts.max(axis=1).sum(), len(cells) - sizes.max()
        if (counts / sizes).max(axis=1).sum() / len(sizes) >= GIVEAWAY or wrong < wrong_by_guessing / 5:
            found[name] = None
    for name in list(found)[:MOST_NAMED]:
        yield (
            f"The column '{name}' gives every label away, or nearly. If it restates the grade or numbers the rows, "
            "leave it out."
        )


def _gaps(values: pd.DataFrame, sites: pd.Series | None) -> Iterator[str]:
    empty = values.isna().loc[:, ~pd.Index([name.partition("=")[0] for name in values]).duplicated()]
    by_site = empty.groupby(sites.replace("", "no site")) if sites is not None and sites.nunique() > 1 else None
    often = empty.mean() >= OFTEN_EMPTY
    if by_site is not None:
        often |= (by_site.mean()[by_site.size() >= 5] >= OFTEN_EMPTY_AT_A_SITE).any()
    names = empty.sum()[often].sort_values(ascending=False, kind="stable")
    for name, count in names[:MOST_NAMED].items():
        text = f"'{str(name).partition('=')[0]}' is empty in {count:,} of {len(empty):,} rows"
        if by_site is not None:
            counts = by_site[name].agg(["sum", "size"]).sort_values("sum", ascending=False)[: 2 * MOST_NAMED]
            text += f" ({'; '.join(f'{site}: {gaps:,} of {size:,}' for site, gaps, size in counts.itertuples())})"
        yield f"The column {text}. The training median stands in, so its gaps can tell a model the site or the grade."
    if len(names) > MOST_NAMED:
        yield f"{len(names) - MOST_NAMED:,} more columns are often empty."
