"""The worklist as the report's table shows it."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from gleason.core.grades import in_order
from gleason.report.cases import MAX_LISTED
from gleason.report.wording import remarks_of
from gleason.report.worklist import Concern, Entry, Worklist, gravity_of
from gleason.report.writers import PAGES, THUMBNAIL

NEEDS_A_LOOK, DISAGREES = "needs a look", "disagrees with its label"


@dataclass(frozen=True)
class Line:
    entry: Entry
    name: str
    link: str
    thumbnail: str
    remarks: str

    @property
    def tags(self) -> list[str]:
        """What the list can be filtered by."""
        entry = self.entry
        answer = entry.row["predicted"] if entry.row["status"] == "ok" else Concern.NOT_GRADED.value
        return [*[NEEDS_A_LOOK] * bool(entry.concerns), *[DISAGREES] * bool(entry.against_label), answer]

    @property
    def sort_keys(self) -> dict[str, Any]:
        row, cancer_mm = self.entry.row, self.entry.row["cancer_length_mm"]
        return {
            "name": self.name,
            "gravity": self.entry.gravity,
            "sure": round(self.entry.sureness or 0, 4),
            "label": gravity_of(row.get("label")),
            "cancer": round(cancer_mm, 3) if cancer_mm > 0 else 0,
        }


def worklist_table(
    worklist: Worklist, slides: Collection[str], titles: Mapping[str, str], anchors: Mapping[str, str]
) -> dict[str, Any]:
    """Every slide is listed, and the first of the other cases. `anchors` are those of the cases' cards."""
    is_slide = worklist.rows["case"].isin(slides).to_numpy()
    listed = is_slide | ((~is_slide).cumsum() <= MAX_LISTED)
    shared, graded = worklist.shared_remarks(), int((worklist.rows["status"] == "ok").sum())
    # A remark on every case needs no mark in the rows.
    marks = {remark: f"note {at}" * (count < graded) for at, (remark, count) in enumerate(shared.items(), start=1)}
    lines = []
    for entry in worklist.entries(listed):
        case, page = entry.row["case"], entry.row["page"]
        remarks = "; ".join(filter(None, (marks.get(remark, remark) for remark in remarks_of(entry.row))))
        thumbnail = page and page.removesuffix(".html") + THUMBNAIL
        lines.append(Line(entry, titles.get(case, case), page or anchors.get(case, ""), thumbnail, remarks))
    counts = Counter(tag for line in lines for tag in line.tags)
    general = [NEEDS_A_LOOK, DISAGREES, Concern.NOT_GRADED.value]
    return {
        "lines": lines,
        "shared": shared,
        "graded": graded,
        "tags": {tag: counts[tag] for tag in (*general, *in_order(counts.keys() - general)[::-1]) if counts[tag]},
        "has_slides": bool(slides),
        "has_labels": worklist.has_labels,
        "left_off": int((~listed).sum()),
        "pages_folder": PAGES,
    }
