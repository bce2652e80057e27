"""Runs that are interrupted, crash, or share their work."""

import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from cohort_files import save_manifest, tile_rows
from toy_modality import Toy, extract_features, readings, toy_cohort

import gleason
from gleason.cohort.cohort import Cohort
from gleason.cohort.reading import load_cohort
from gleason.features.table_file import write_features
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
from gleason.run.ownership import Outputs

HERE = Path(__file__).parent
NUMBERS = [number / 7 for number in range(100)]

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals and resource limits")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    import psutil

    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


@pytest.fixture
def start(tmp_path):
    """Starts Python with the toy modality on its path. Whatever is left of it is killed after the test."""
    started = []

    def call(*words):
        environment = os.environ | {"PYTHONPATH": str(HERE.parent), "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
        words = [sys.executable, *map(str, words)]
        with (tmp_path / f"stderr{len(started)}").open("w") as log:
            # A shell's background job ignores Ctrl-C, and its children would inherit that.
            hears = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
            started.append(
                subprocess.Popen(words, env=environment, stderr=log, start_new_session=True, preexec_fn=hears)
            )
        return started[-1]

    yield call
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def toy_table(manifest, toy=None, **options):
    return extract_features(
        load_cohort(manifest), toy or Toy(), RunOptions(cache=False, quiet=True, **options)
    ).to_frame()


@pytest.fixture
def toy_run(tmp_path, start):
    """Starts `extract` on 100 cases. tmp_path/expected.csv is the table of a run that nothing disturbed."""
    write_features(
        Cohort.of_frame(toy_table(manifest := toy_cohort(tmp_path / "in", NUMBERS), jobs=1)), tmp_path / "expected.csv"
    )
    return lambda out, *more: start(HERE / "toy_run.py", manifest, out, tmp_path / "log", tmp_path / "cache", *more)


@pytest.mark.parametrize("how", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)])
def test_a_stopped_run_resumes_to_the_same_bytes(tmp_path, toy_run, how):
    log, out = tmp_path / "log", tmp_path / "out" / "f.csv"
    process = toy_run(out)
    wait_until(lambda: len(readings(log)) >= 20)
    (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)  # Ctrl-C goes to the whole group
    assert process.wait() == (130 if how == signal.SIGINT else -how)
    wait_until(lambda: not is_running(int(readings(log)[0][1])))
    assert not out.parent.exists()
    assert "Traceback" not in (tmp_path / "stderr0").read_text()

    assert toy_run(out).wait() == 0
    assert out.read_bytes() == (tmp_path / "expected.csv").read_bytes()
    assert len(readings(log)) <= len(NUMBERS) + 3  # only the batch under way is lost
    assert (tmp_path / "stderr1").read_text() == ""


@pytest.mark.slow
def test_a_full_disk_keeps_the_old_table_and_the_work_done(tmp_path, toy_run):
    (out := tmp_path / "out" / "f.csv").parent.mkdir()
    with Outputs.files(out) as folder:
        (folder / out.name).write_text("old")
    assert toy_run(out, 4000).wait() == 1
    assert (tmp_path / "stderr0").read_text().startswith("error: cannot write")
    assert [(path.name, path.read_text()) for path in out.parent.glob("[!.]*")] == [("f.csv", "old")]
    assert toy_run(out).wait() == 0
    assert out.read_bytes() == (tmp_path / "expected.csv").read_bytes()
    assert len(readings(tmp_path / "log")) == len(NUMBERS)


@pytest.mark.slow
def test_two_runs_share_a_cache(tmp_path, toy_run):
    assert [process.wait() for process in [toy_run(tmp_path / "a.csv"), toy_run(tmp_path / "b.csv")]] == [0, 0]
    assert len({(tmp_path / name).read_bytes() for name in ("a.csv", "b.csv", "expected.csv")}) == 1
    assert len(list((tmp_path / "cache").glob("*/*"))) == len(NUMBERS)


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_native_crash_fails_one_case(tmp_path, jobs):
    table = toy_table(toy_cohort(tmp_path, [*NUMBERS[:41], "crash", *NUMBERS[42:]]), jobs=jobs)
    assert table["status"].tolist() == ["ok"] * 41 + ["failed"] + ["ok"] * 58
    assert table["message"][41].startswith("41.png: the reader crashed")
    assert table["toy__value"].drop(41).tolist() == NUMBERS[:41] + NUMBERS[42:]


def test_a_crash_that_passes_on_the_retry_is_told_with_its_trace(tmp_path, capsys):
    def crashes_once(mark):
        if not mark.exists():
            mark.touch()
            os.abort()
        return "done"

    assert list(run_each(crashes_once, [tmp_path / "mark"], RunOptions(1, quiet=True), "", on_crash=str)) == ["done"]
    warning, _, trace = capsys.readouterr().err.partition("The trace is in ")
    assert warning.startswith("warning: a worker process crashed")
    assert "in crashes_once" in Path(trace.strip()).read_text()


def test_an_error_in_a_worker_reaches_the_caller():
    with pytest.raises(ValueError, match="'x'"):
        list(run_each(int, ["1", "x"], RunOptions(1, quiet=True), "", on_crash=lambda _: 0))


@pytest.mark.slow
def test_real_results_do_not_depend_on_the_number_of_workers(tmp_path, data):
    cohort = gleason.read_cohort(data / "histology" / "panda-tiles").iloc[::25]
    for jobs in (1, 3):
        gleason.extract(cohort, out=tmp_path / f"{jobs}.csv", jobs=jobs, cache=False, quiet=True)
    assert (tmp_path / "1.csv").read_bytes() == (tmp_path / "3.csv").read_bytes()
    one, two = (gleason.evaluate(tmp_path / "1.csv", jobs=jobs, quiet=True).predictions for jobs in (1, 2))
    assert one.equals(two)


@pytest.fixture
def cluster(tmp_path, start):
    """The address of a scheduler on loopback that has two workers, and their processes."""
    distributed = pytest.importorskip("distributed")
    file, loopback = tmp_path / "scheduler.json", ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    common = [*loopback, "--no-dashboard", "--scheduler-file", file]
    start("-m", "dask", "scheduler", "--port", 0, *common)
    workers = [start("-m", "dask", "worker", "--nthreads", 1, "--no-nanny", *common) for _ in range(2)]
    with distributed.Client(scheduler_file=file, set_as_default=False, timeout=120) as client:
        client.wait_for_workers(2, timeout=120)
        return client.scheduler.address, workers


@pytest.mark.slow
def test_a_cluster_gives_the_local_results_even_when_a_worker_dies(tmp_path, cluster, capsys):
    from concurrent.futures import ThreadPoolExecutor

    address, workers = cluster
    tiles = save_manifest(tmp_path / "m.csv", tile_rows(tmp_path))
    local, remote = (
        gleason.evaluate(tiles, recipe=tmp_path / "recipe.yaml", cache=False, quiet=True, **where).predictions
        for where in ({"jobs": 1}, {"scheduler": address})
    )
    assert local.equals(remote)

    manifest, log = toy_cohort(tmp_path / "in", NUMBERS), tmp_path / "log"
    expected = toy_table(manifest, jobs=1)
    assert toy_table(manifest, scheduler=address).equals(expected)
    with ThreadPoolExecutor() as threads:
        table = threads.submit(toy_table, manifest, Toy(log, pause_s=0.05), scheduler=address)
        wait_until(lambda: {int(pid) for _, pid in readings(log)} == {worker.pid for worker in workers})
        workers[0].kill()
        assert not table.done()
        assert table.result(120).equals(expected)
    assert capsys.readouterr().err.count("died, so its work is run again") == 1


@pytest.mark.slow
def test_a_scheduler_that_does_not_answer_is_a_clear_error(tmp_path):
    import socket

    pytest.importorskip("distributed")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(gleason.InputError, match="no Dask scheduler answers"):
            toy_table(toy_cohort(tmp_path, [1]), scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


@pytest.mark.slow
def test_a_read_only_install_compiles_once_and_says_so(tmp_path):
    """A file in the place of each __pycache__ is read-only even to root."""
    package = tmp_path / "site" / "gleason"
    shutil.copytree(Path(gleason.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for source in list(package.rglob("__init__.py")):
        source.with_name("__pycache__").touch()
    manifest = save_manifest(tmp_path / "m.csv", tile_rows(tmp_path, 2))
    environment = os.environ | {"PYTHONPATH": str(package.parent), "HOME": str(tmp_path / "home")}
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        environment.pop(name, None)
    words = ["-m", "gleason", "extract", manifest, "--recipe", "recipe.yaml", "--out", "f.csv", "--no-cache"]
    first, second = (
        subprocess.run([sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True)
        for _ in range(2)
    )
    assert (first.returncode, second.returncode) == (0, 0)
    assert (first.stderr.count("Compiling"), second.stderr.count("Compiling")) == (1, 0)


def test_work_in_this_process_imports_neither_numba_nor_loky():
    code = """
import sys
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
print(*run_each(abs, [-1, -2], RunOptions(1), "Work"), *{"numba", "loky"} & set(sys.modules))"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split() == ["1", "2"]
