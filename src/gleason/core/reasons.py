"""Why a case is not graded, or a cohort is not sound. Code decides on these, and never on a message's wording."""

from enum import StrEnum, auto


class Reason(StrEnum):
    # A field of H&E is not gradable. The values are also the names that a recipe's `screen` takes.
    NO_TISSUE = auto()
    GREYSCALE = auto()
    NOT_HE = auto()
    INK = auto()
    BLUR = auto()
    TOO_SMALL = auto()
    # A case fails.
    MISSING_FILE = auto()
    NO_SCALE = auto()
    CRASH = auto()
    # A row is measured, but its case's label is not its own.
    NOT_A_LESION = auto()
    # A cohort is not sound.
    BAD_CELL = auto()
    NO_GRADE = auto()  # a label is some other diagnosis
    NO_PATIENT = auto()
    SPELLING = auto()
    COPY = auto()
    OTHER = auto()
