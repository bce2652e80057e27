"""A light font for PDF figures. For each file Matplotlib parses all of DejaVu Sans, which outlasts the drawing."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text


def lighten_fonts(figure: Figure) -> str:
    """Of a figure in the default font, neither bold nor italic. Returns the letters that even the whole font lacks."""
    whole, letters = findfont(FontProperties()), ""
    for text in figure.findobj(Text):
        if text.get_text().isascii():
            text.get_fontproperties().set_file(_ascii_of(Path(whole)))
        else:
            letters += text.get_text()
    return "".join(each for each in letters if not each.isascii() and not get_font(whole).get_char_index(ord(each)))


@cache
def _folder() -> TemporaryDirectory:
    """It lasts as long as the process, since Matplotlib keeps a font's file open."""
    return TemporaryDirectory(prefix="gleason-", ignore_cleanup_errors=True)


@cache
def _ascii_of(path: Path) -> Path:
    options = subset.Options(drop_tables=["GSUB", "GPOS", "GDEF", "MATH", "FFTM"], legacy_kern=True, glyph_names=True)
    font, subsetter = subset.load_font(path, options), subset.Subsetter(options)
    subsetter.populate(unicodes=range(32, 127))
    subsetter.subset(font)
    font.save(light := Path(_folder().name) / path.name)
    return light
