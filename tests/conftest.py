import locale
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    folder = Path(os.environ.get("GLEASON_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}: set GLEASON_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def peer_python():
    """The interpreter of a peer's own environment, by name."""

    def find(name):
        python = Path(os.environ.get("GLEASON_PEERS", ROOT / ".peers")) / name / "bin" / "python"
        if not python.exists():
            pytest.skip(f"no environment for {name}: run `python benchmarks/peers.py {name}`")
        return python

    return find


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLEASON_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory, _own_cache):
    """What `gleason demo` leaves: two synthetic cohorts and their reports. Do not write to it."""
    from gleason.cli import run

    folder = tmp_path_factory.mktemp("demo")
    assert run(["demo", "--out", str(folder), "--quiet"]) == 0
    return folder


@pytest.fixture(autouse=True)
def _same_locale():
    """ITK's DICOM writer, which some tests use, leaves the C locale behind, in which the next could read no page."""
    before = locale.setlocale(locale.LC_CTYPE)
    yield
    locale.setlocale(locale.LC_CTYPE, before)
