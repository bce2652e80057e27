"""SICAPv2 (Silva-Rodríguez et al. 2020)."""

from pathlib import Path

from gleason.cohort.importers import Found, LabelsIn, records_of, search
from gleason.core.errors import InputError
from gleason.core.grades import BENIGN

SICAP_MPP = "1.0"  # nominal: the patches are at 10x, and state no scale
SICAP_CLASSES = {"NC": BENIGN, "G3": "G3", "G4": "G4", "G5": "G5"}


def read(folder: Path, _labels_in: LabelsIn) -> Found:
    slides = search(folder, "wsi_labels.xlsx")[0]
    patient_of = {row["slide_id"]: row["patient_id"] for row in records_of(slides, "slide_id", "patient_id")}
    found, absent = Found(), 0
    for name, rows in (("Train.xlsx", found.rows), ("Test.xlsx", found.test_rows)):
        for patch in records_of(slides.parent / "partition" / "Test" / name, "image_name", *SICAP_CLASSES):
            image, slide = slides.parent / "images" / patch["image_name"], patch["image_name"].partition("_")[0]
            labels = [label for column, label in SICAP_CLASSES.items() if patch[column] == "1"]
            if len(labels) != 1 or slide not in patient_of:
                raise InputError(f"{name}: {image.name} needs one class, and its slide in {slides.name}.")
            if image.is_file():
                rows.append(
                    {"case": image.stem, "patient": patient_of[slide], "label": labels[0], "image": str(image)}
                    | {"mpp": SICAP_MPP, "slide": slide}
                )
            else:
                absent += 1
    found.left_out(absent, "tile", "whose image is not in the folder")
    found.notes.append(f"The scale, {SICAP_MPP} µm per pixel, is nominal: the tiles are at 10x and state none.")
    return found
