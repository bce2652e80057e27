"""PANDA (Bulten et al. 2022)."""

from pathlib import Path

from gleason.cohort.importers import Found, LabelsIn, first_file, label_of, records_of, search


def read(folder: Path, _labels_in: LabelsIn) -> Found:
    table = search(folder, "train.csv")[0]

    def file(subfolder: str, name: str) -> str:
        return first_file(table.parent / subfolder / name, table.parent / name)

    found, records = Found(), records_of(table, "image_id", "data_provider", "gleason_score")
    for record in records:
        slide = record["image_id"]
        if image := file("train_images", f"{slide}.tiff"):
            label = label_of(record["gleason_score"], "gleason_score", f"{table.name}, slide {slide}")
            found.rows.append(
                {"case": slide, "patient": slide, "label": label, "site": record["data_provider"], "image": image}
                | {"mask": file("train_label_masks", f"{slide}_mask.tiff")}
            )
    found.left_out(len(records) - len(found.rows), "slide", "whose image is not in the folder")
    found.notes.append(
        "PANDA names no patients, so each slide stands as one. Two biopsies of one man may then fall on both sides "
        "of a split, which flatters the scores; --split site is free of that."
    )
    return found
