"""Each class has one colour, in every figure, page and map."""

from gleason.core.grades import grade_group

# After Okabe and Ito. Cancer darkens as its grade rises, so the order survives any colour blindness.
# No class is green, which would read as "all is well".
_COLOURS = {
    "benign": "#56b4e9",
    "suspicious": "#0033cc",
    "cancer": "#d55e00",
    "insignificant": "#0072b2",
    "significant": "#d55e00",
    "G1": "#b8b08d",
    "G2": "#c9b765",
    "G3": "#e0c200",
    "G4": "#d55e00",
    "G5": "#000000",
    "GG1": "#e0c200",
    "GG2": "#f09000",
    "GG3": "#cc79a7",
    "GG4": "#b23a00",
    "GG5": "#000000",
    # Any other score has the colour of its grade group.
    "3+5": "#8a5a00",
    "5+3": "#7a1f3d",
    "4+5": "#6b4c9a",
    "5+4": "#3a2a5c",
}
NO_CLASS = "#999999"


def colour_of(label: str) -> str:
    """As `#rrggbb`; grey for what is no class, such as tissue that was left out."""
    return _COLOURS.get(label) or _COLOURS.get(grade_group(label), NO_CLASS)


def rgb_of(label: str) -> list[int]:
    return list(bytes.fromhex(colour_of(label)[1:]))
