"""Results as a notebook shows them. The HTML brings no styles, so that it takes the notebook's own."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gleason.evaluation.detection import title_of
from gleason.evaluation.results import Evaluation
from gleason.report.page import rendered

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
