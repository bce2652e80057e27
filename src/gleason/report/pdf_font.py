"""A light font for PDF figures. For each file Matplotlib parses all of DejaVu Sans, which outlasts the drawing."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text

_FOLDER = TemporaryDirectory(prefix="gleason-", ignore_cleanup_errors=True)


def lighten_fonts(figure: Figure) -> None:
    """Bold and italic texts, those beyond ASCII, and those in a font of the user's choice stay as they are."""
    if (usual := Path(findfont(FontProperties()))).name == "DejaVuSans.ttf":
        for text in figure.findobj(Text):
            font = text.get_fontproperties()
            if text.get_text().isascii() and font.get_weight() == font.get_style() == "normal":
                font.set_file(_ascii_of(usual))


@cache
def _ascii_of(path: Path) -> Path:
    options = subset.Options(drop_tables=["GSUB", "GPOS", "GDEF", "MATH", "FFTM"], legacy_kern=True, glyph_names=True)
    font, subsetter = subset.load_font(path, options), subset.Subsetter(options)
    subsetter.populate(unicodes=range(32, 127))
    subsetter.subset(font)
    font.save(light := Path(_FOLDER.name) / path.name)
    return light
