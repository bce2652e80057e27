"""What a reader must know of a dataset: how its figures could flatter, and what it cannot teach."""

from collections.abc import Iterator

from gleason.cohort.confounding import site_leak
from gleason.cohort.patients import resampling_units
from gleason.cohort.zones import ZONE, zone_header
from gleason.features.table import FeatureTable
from gleason.model.column_cautions import column_cautions
from gleason.model.dataset import Dataset

MOST_ANNOTATION_REMARKS = 4


def cautions_of(dataset: Dataset, patients_from_pattern: bool) -> Iterator[str]:
    """The same for tiles, lesions and slides."""
    rows, usable = dataset.table.rows, dataset.usable
    yield from column_cautions(usable, dataset.sources)
    if "roi" in dataset.table.parts:
        yield (
            f"Some masks hold several regions ({', '.join(rows['roi'][rows['roi'] != ''].unique()[:5])}). Each lesion "
            "has its case's label, and any gland or zone is left out. To label each, give it a row with a `roi`."
        )
    if dataset.recipe.zone and (header := zone_header(rows)) and not {ZONE, header} & set(dataset.sources[0].named):
        yield f"The column '{header}' was not learnt from: it names no zone. Write PZ, TZ, CZ, AS or SV."
    leak = site_leak(usable["label"], usable["site"], resampling_units(usable)) if "site" in usable else None
    if leak and leak.gives_label_away:
        yield leak.message
    if patients_from_pattern:
        yield (
            f"--patient-pattern leaves every image with a patient of its own, such as '{rows['patient'].iloc[0]}'. "
            "If a patient has several, mend the pattern: as it is, the figures are far too high."
        )
    for source in dataset.sources:
        if source.recipe.input.get("in_pixels"):
            yield (
                f"{source.recipe.name} takes the images as they are, with no scale, so it holds only for images of "
                "the same magnification. Give --mpp, and others will be resampled."
            )
    yield from _of_annotations(dataset.table)


def _of_annotations(table: FeatureTable) -> Iterator[str]:
    """Where annotations teach less than their author may think."""
    cases: dict[str, list[str]] = {}
    for case, bag in table.slides.items():
        if bag and bag.annotation_remark:
            cases.setdefault(bag.annotation_remark, []).append(case)
    for remark, (first, *others) in list(cases.items())[:MOST_ANNOTATION_REMARKS]:
        yield f"In the annotations of {first}{f' and of {len(others):,} more' * bool(others)}: {remark}."
