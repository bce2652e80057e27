"""Results as a notebook shows them. The HTML brings no styles, so that it takes the notebook's own."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from gleason.core.errors import InputError
from gleason.evaluation.detection import title_of
from gleason.evaluation.results import Evaluation
from gleason.model.card import ModelCard
from gleason.report.colours import colour_of, rgb_of
from gleason.report.page import rendered

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_MAP_PX = 2000


def plotted(plot: Callable[["Axes"], Any], axes: "Axes | None") -> "Axes":
    """In the user's own style, on their axes or on those of a new figure."""
    import matplotlib

    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(figsize=(5, 4.6), layout="constrained")[1]
    with matplotlib.rc_context({"text.parse_math": False}):
        plot(axes)
    return axes


def evaluation_html(evaluation: Evaluation) -> str:
    return rendered("evaluation-summary.html", {"metrics": evaluation.metrics, "title_of": title_of})


def model_html(title: str, card: ModelCard, notes: Sequence[str]) -> str:
    items = Markup().join(Markup("<li>{}</li>").format(note) for note in notes)
    return str(Markup("<div><p><b>{}</b></p><ul>{}</ul><pre>{}</pre></div>").format(title, items, repr(card)))


def sensitivities(axes: "Axes", card: ModelCard) -> None:
    """Each label's sensitivity with its interval, on each kind of unseen case."""
    if not card.sensitivities:
        raise InputError(card.method)
    for at, (title, shares) in enumerate(card.sensitivities.items()):
        places = np.array([card.labels.index(name) for name in shares]) + 0.15 * (
            at - (len(card.sensitivities) - 1) / 2
        )
        (dots,) = axes.plot(places, [share.value for share in shares.values()], "os^v"[at % 4], label=title)
        low, high = ([getattr(share, end) for share in shares.values()] for end in ("low", "high"))
        axes.vlines(places, low, high, color=dots.get_color())
    axes.set_xticks(range(len(card.labels)), card.labels)
    axes.set(ylabel="Sensitivity", ylim=(0, 1.02))
    axes.legend(loc="lower left", frameon=False)


def pattern_map(
    axes: "Axes", overview: np.ndarray, kinds: np.ndarray, names: Sequence[str], tissue: np.ndarray, cell_um: float
) -> None:
    """`kinds` are positions in `names`, and negative where nothing was graded."""
    from matplotlib.patches import Patch

    fineness, extent = len(tissue) // len(kinds), (0, kinds.shape[1] * cell_um / 1000, len(kinds) * cell_um / 1000, 0)
    step = max(tissue.shape) // MAX_MAP_PX + 1
    rows, columns = (np.arange(0, side, step) // fineness for side in tissue.shape)
    shown = np.where(tissue[::step, ::step], kinds[np.ix_(rows, columns)], -1)
    colours = np.array([*([*rgb_of(name), 140] for name in names), [0, 0, 0, 0]], np.uint8)
    axes.imshow(overview, extent=extent)
    axes.imshow(colours[shown], extent=extent, interpolation="nearest")
    present = [Patch(color=colour_of(names[at]), label=names[at]) for at in np.unique(kinds) if at >= 0]
    axes.legend(handles=present, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.set(xlabel="mm", ylabel="mm")


def slide_html(summary: pd.Series, cores: pd.DataFrame, draw: Callable[["Axes"], None], aspect: float) -> str:
    from gleason.report.figures import PAGE_IN, drawing

    with drawing(PAGE_IN, float(np.clip(6 * aspect + 0.6, 2, 6))) as result:
        draw(result.figure.subplots())
    shown = cores.filter(regex="^(predicted|grade_group|plausible|cancer_mm2|pct_G.)$").dropna(axis=1, how="all")
    table = Markup(shown.to_html(float_format="{:.3g}".format, na_rep=""))
    page = Markup('<div><p><b>{}: {}</b></p><p>{}</p><img src="{}" alt="The map of patterns">{}</div>')
    return str(page.format(summary["case"], summary["predicted"], summary["message"], result.uri, table))
