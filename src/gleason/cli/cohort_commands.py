"""The commands that look after cohorts and the cache."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import gleason
from gleason.cli.commands import COLUMNS, IMAGES, RUNNING, OneRecipe, Params, app
from gleason.cli.options import Columns, Images, Running, arguments
from gleason.cli.summaries import say

HAS_ERRORS = 1


@app.command(sort_key=1)
def check(
    cohort: Path,
    /,
    *,
    out: Path | None = None,
    test: Path | None = None,
    recipe: OneRecipe = None,
    params: Params = None,
    columns: Columns = COLUMNS,
    images: Images = IMAGES,
    running: Running = RUNNING,
) -> int:
    """Find every problem in a cohort before a long run, or list the series and regions of an MRI exam.

    Parameters
    ----------
    cohort
        A manifest, a folder with a subfolder per class, a table of features, or the folder of one exam.
    out
        A CSV file for the full list of problems.
    test
        An external cohort, which must share no patient and no image with the first.
    """
    from gleason.cohort.problems import listing

    shared = arguments(columns, images, running)
    del shared["cache"]  # no feature is computed
    findings = gleason.check(cohort, out=out, test=test, recipe=recipe, params=params, **shared)
    say(running, str(findings))
    if running.quiet and findings.errors:
        print("\n".join(listing(findings.errors)), file=sys.stderr)
    return HAS_ERRORS if findings.errors else 0


@app.command(name="import", sort_key=6)
def import_dataset(
    layout: str,
    folder: Annotated[Path, Parameter(name="DIR")],
    /,
    *,
    out: Path = Path("manifest.csv"),
    running: Running = RUNNING,
) -> None:
    """Write the manifest of a public data set, as downloaded.

    Parameters
    ----------
    layout
        sicapv2, panda or picai.
    folder
        The folder into which the download was unpacked.
    out
        The manifest to write. An official test partition goes beside it, as manifest-test.csv.
    """
    shared = arguments(running)
    del shared["cache"]
    say(running, str(gleason.import_dataset(layout, folder, out, **shared)))


@app.command(sort_key=9)
def cache(action: Literal["show", "clear"] = "show", /, *, cache: Path | None = None) -> None:
    """Say where the feature cache is and what it holds, or clear it.

    Parameters
    ----------
    action
        `clear` removes the cached features, and nothing else in their folder.
    cache
        The cache's folder. Otherwise $GLEASON_CACHE, or the user's cache folder.
    """
    from gleason.run.cache import cache_at

    chosen = cache_at(cache)
    if action == "clear":
        print(f"Removed {chosen.clear():,} entries from {chosen.folder}")
    else:
        entries, size = chosen.size()
        held = f"{size / 1e6:,.1f} MB of at most {chosen.limit_bytes / 1e9:g} GB"
        print(f"{chosen.folder}\n{entries:,} entries, {held}. `gleason cache clear` removes them.")
