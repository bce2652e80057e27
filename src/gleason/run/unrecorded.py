"""Outputs known by their content: models, and what release 0.1.0 wrote, which kept no record.

A table or a map counts if it has our form, and is no newer than its page or JSON file, which was written after it.
"""

import json
import re
import zipfile
from contextlib import suppress
from pathlib import Path

HEAD_BYTES = 4_000_000
PAGE_END = b"<footer>gleason is a research tool, not a medical device.</footer>\n</body>\n</html>"
MAP_START = b'{"type":"FeatureCollection","features":['
COLUMNS_OF_TABLES = {
    r"predictions(-\d+-.*)?": "status message predicted",
    "comparison": "recipe metric",
    "tiles": "case counted_as",
    "cores": "case core predicted",
    "patients": "patient predicted highest_core",
    "cases": "case status message",
    "splits": "protocol repeat",
    "table1": "number feature category",
    r"table\d": "",  # any column of published figures
}


def in_folder(folder: Path) -> list[Path]:
    """The outputs of `evaluate`, `grade` and `reproduce`."""
    report, metrics = folder / "report.html", folder / "metrics.json"
    if not _is_page(report):
        return []
    pages = [page for page in [report, *folder.glob("slides/*.html")] if _is_page(page)]
    tables = [
        table
        for table in folder.glob("*.csv")
        for name, columns in COLUMNS_OF_TABLES.items()
        if re.fullmatch(name, table.stem) and _is_table(table, columns) and _is_no_newer(table, report)
    ]
    maps = [
        path
        for page in pages
        if _head(path := page.with_suffix(".map.geojson")).startswith(MAP_START) and _is_no_newer(path, page)
    ]
    has_metrics = _is_json(metrics, "verdict confusion ranks_above_chance") and _is_no_newer(metrics, report)
    return [*pages, *tables, *maps, *[metrics] * has_metrics]


def beside(path: Path) -> list[Path]:
    """The outputs of `extract` or `check` with `--out path`."""
    if _header(path) == ["severity", "where", "message"]:
        return [path]
    sidecar = path.with_suffix(".json")
    if not _is_json(sidecar, "recipe version parts folders"):
        return []
    return [sidecar, path] if _is_table(path, "status message") and _is_no_newer(path, sidecar) else [sidecar]


def may_be_imported(path: Path) -> bool:
    """Only a new import can show, by being the same, that such a manifest is an earlier one which nobody has edited."""
    return _header(path)[:3] == ["case", "patient", "label"]


def is_model(path: Path) -> bool:
    """Nobody edits a model file, so a new one may replace it wherever it came from."""
    with suppress(Exception), zipfile.ZipFile(path) as archive, archive.open("model.json") as file:
        return b'"gleason_version"' in file.read(HEAD_BYTES)
    return False


def _is_page(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size < 200:
        return False
    with path.open("rb") as file:
        file.seek(-200, 2)
        return file.read().replace(b"\r", b"").rstrip().endswith(PAGE_END)


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def _header(path: Path) -> list[str]:
    return _head(path).partition(b"\n")[0].decode(errors="replace").split(",")


def _is_table(path: Path, columns: str) -> bool:
    header = _header(path)
    return set(columns.split()) <= set(header) if columns else any(name.startswith("published") for name in header)


def _is_json(path: Path, keys: str) -> bool:
    with suppress(ValueError, TypeError, RecursionError):
        return set(keys.split()) <= set(json.loads(_head(path)))
    return False


def _is_no_newer(path: Path, last: Path) -> bool:
    return path.stat().st_mtime_ns <= last.stat().st_mtime_ns
