"""Self-contained HTML pages."""

import base64
import io
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from PIL import Image

from gleason.core.errors import plural
from gleason.core.grades import LABELS
from gleason.report.colours import colour_of
from gleason.report.wording import percent
from gleason.run.outputs import write_text


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def picture_uri(rgb: np.ndarray) -> str:
    encoded = io.BytesIO()
    Image.fromarray(rgb).save(encoded, "JPEG", quality=88, subsampling=0)
    return data_uri("image/jpeg", encoded.getvalue())


def _prose(message: str) -> Markup:
    """A message written for the terminal, with its `code` set as such."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("gleason.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"plural": plural, "percent": percent, "prose": _prose, "colour": colour_of}
    environment.tests["grade"] = LABELS.__contains__
    return environment


def rendered(template: str, content: Mapping[str, Any]) -> str:
    return _environment().get_template(template).render(content)


def write_page(path: Path, template: str, content: Mapping[str, Any]) -> None:
    write_text(path, rendered(template, content))
