"""The places on a slide that its page leads to."""

from collections import Counter

import numpy as np

from gleason.report.slide_view import OVERRULED, SlideView
from gleason.slides.pattern_map import BENIGN_CLASS, Place

MOST_LIKE_CANCER = "most like cancer"
PICTURED, MAX_PLACES = 8, 200
CLEARED_PLACES, OVERRULED_PLACES = 4, 3


def places_of(view: SlideView) -> list[Place]:
    """What needs a look comes first. The first PICTURED hold the leading places of every kind."""
    counted = [place for place in view.scored.places if place.kind in view.patterns.classes]
    doubted = [place for place in view.scored.places if place.kind not in view.patterns.classes]
    places = [*doubted, *_overruled(view), *counted] or _most_like_cancer(view)
    seen: Counter[str] = Counter()
    ranks = []
    for place in places:
        ranks.append(seen[place.kind])
        seen[place.kind] += 1
    leading = set(np.argsort(ranks, kind="stable")[:PICTURED].tolist())
    return [places[at] for at in sorted(range(len(places)), key=lambda at: at not in leading)][:MAX_PLACES]


def _overruled(view: SlideView) -> list[Place]:
    """The regions that look graver than they count, the gravest and then the largest first."""
    grid, classes, places = view.grid, view.patterns.classes, []
    for region in view.regions:
        if region.doubt == OVERRULED and (like := classes.index(region.looks_like)) > classes.index(region.kind):
            chances, tissue = view.patterns.probabilities[region.box][..., like], grid.tissue[region.box] * region.cells
            peak = np.unravel_index((chances * tissue).argmax(), tissue.shape)
            row, column = (int(side.start + at) for side, at in zip(region.box, peak, strict=True))
            kind, area_mm2 = f"{OVERRULED} {region.looks_like}", float(tissue.sum()) * grid.cell_mm2
            places.append(Place(kind, int(grid.cores[row, column]), row, column, area_mm2, float(chances[peak])))
    return sorted(places, key=lambda place: (place.kind, place.area_mm2), reverse=True)[:OVERRULED_PLACES]


def _most_like_cancer(view: SlideView) -> list[Place]:
    """Where nothing was found, what came nearest to it: cells a tile or more apart."""
    grid, cancer = view.grid, 1 - view.patterns.probabilities[..., BENIGN_CLASS]
    rank, reach, places = np.where(grid.cores > 0, cancer + grid.tissue / 10, -1), grid.tile_cells, list[Place]()
    while len(places) < CLEARED_PLACES and rank.max() >= 0:
        row, column = map(int, np.unravel_index(rank.argmax(), rank.shape))
        places.append(Place(MOST_LIKE_CANCER, int(grid.cores[row, column]), row, column, 0, float(cancer[row, column])))
        rank[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1] = -1
    return sorted(places, key=lambda place: -place.probability)
