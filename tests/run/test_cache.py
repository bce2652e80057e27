import errno
import os
import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_modality import Toy, extract_features, readings, toy_cohort

from gleason import InputError
from gleason.cli import run
from gleason.cohort.reading import load_cohort
from gleason.core.case import Case
from gleason.core.digests import make_key
from gleason.features.batches import case_key, extract_batch
from gleason.run.cache import PACKAGE, Cache, cache_at, cache_of, code_version
from gleason.run.options import RunOptions

KEY = "ab" * 32


@pytest.fixture
def extract(tmp_path):
    """Extracts a cohort through a cache. Returns the values, and the cases that had to be read."""

    def call(manifest, cache=tmp_path / "cache", **settings):
        (log := tmp_path / "log").unlink(missing_ok=True)
        table = extract_features(load_cohort(manifest), Toy(log, **settings), RunOptions(1, cache=cache, quiet=True))
        return table.rows["toy__value"].fillna(-1).tolist(), [case for case, _ in readings(log)]

    return call


def test_only_what_changed_is_computed_again(tmp_path, extract):
    manifest = toy_cohort(tmp_path / "a", [1, 2, "3 4", "blank", "junk"])
    everything = [f"{number}.png" for number in range(5)]
    assert extract(manifest) == ([1, 2, 3, 4, -1, -1], everything)
    assert extract(manifest, learner="forest") == ([1, 2, 3, 4, -1, -1], ["4.png"])  # a failure is never kept
    assert extract(manifest, gain=2) == ([2, 4, 6, 8, -1, -1], everything)
    assert extract(manifest, cache=False)[1] == everything

    status = (file := tmp_path / "a" / "0.png").stat()
    file.write_text("9")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert extract(manifest) == ([9, 2, 3, 4, -1, -1], ["0.png", "4.png"])
    assert extract(toy_cohort(tmp_path / "moved", [2, 1])) == ([2, 1], [])


def test_a_cohort_that_is_all_cached_starts_no_worker(tmp_path, extract, monkeypatch):
    manifest = toy_cohort(tmp_path / "a", [1, 2, "3 4"])
    extract(manifest)
    monkeypatch.setattr("gleason.run.executor.local_pool", None)
    assert extract(manifest) == ([1, 2, 3, 4], [])


def test_all_that_a_case_says_is_in_its_key(tmp_path):
    toy_cohort(tmp_path, [1, 2])
    one, two = tmp_path / "0.png", tmp_path / "1.png"
    cases = [
        Case("a", {"": one}),
        Case("a", {"t2": one}),
        Case("a", {"t2": one, "adc": two}),
        Case("a", {"t2": two, "adc": one}),
        Case("a", {"": one}, mask=one),
        Case("a", {"": one}, mask=two),
        Case("a", {"": one}, roi="1"),
        Case("a", {"": one}, mpp=0.5),
        Case("a", {"": one}, series={"": "4"}),
        Case("a", {"": one}, series={"": "5"}),
    ]
    assert len({case_key(case, Toy()) for case in cases}) == len(cases)
    assert case_key(Case("another name", {"": one}), Toy()) == case_key(cases[0], Toy())


@pytest.mark.parametrize(
    ("image", "header", "pixels"),
    [
        ("a.mhd", "ElementDataFile = b.raw", "b.raw"),
        ("a.nhdr", "data file: b.raw.gz", "b.raw.gz"),
        ("a.hdr", "", "a.img"),
        ("a.mrxs", "", "a/Data0.dat"),
        ("a", None, "a/t2/1.dcm"),
        ("1.dcm", "", "2.dcm"),
    ],
)
def test_pixels_in_another_file_are_in_the_key(tmp_path, image, header, pixels):
    (tmp_path / pixels).parent.mkdir(parents=True, exist_ok=True)
    if header is not None:
        (tmp_path / image).write_text(header)
    keys = set()
    for content in ("old", "newer"):
        (tmp_path / pixels).write_text(content)
        keys.add(case_key(Case("a", {"": tmp_path / image}), Toy()))
    assert len(keys) == 2


def test_the_code_version_follows_the_feature_code_alone(tmp_path, monkeypatch):
    names = ["mri/families/glcm.py", "core/a.py", "features/modality.py", "features/extraction.py", "learn/a.py"]
    names += ["features/batches.py", "mri/net.onnx", "cohort/headers.py", "slides/scene.py"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    monkeypatch.setattr("gleason.run.cache.PACKAGE", tmp_path)
    version, changed = code_version.__wrapped__, []
    for name in names:
        before = version("mri")
        (tmp_path / name).write_text("edited")
        changed.append(version("mri") != before)
    assert changed == [True, True, True, True, False, True, True, True, True]


def test_the_code_version_follows_every_library_that_the_feature_code_imports(monkeypatch):
    source = "".join(f.read_text() for part in ("core", "histology", "mri") for f in (PACKAGE / part).rglob("*.py"))
    imported = set(re.findall(r"^ *(?:import|from(?= \S+ import )) (\w+)", source, re.MULTILINE))
    imported -= {
        *sys.stdlib_module_names,
        "gleason",
        "pydantic",
        "yaml",
        "pandas",
        "huggingface_hub",
    }  # measure nothing
    assert {"onnxruntime", "timm", "cv2"} <= imported
    aliases = {"PIL": "pillow", "cv2": "opencv-python-headless", "openslide": "openslide-python"}
    aliases |= {"skimage": "scikit-image", "pywt": "pywavelets", "SimpleITK": "simpleitk"}
    versions = defaultdict(str)
    monkeypatch.setattr("gleason.run.cache._version", versions.__getitem__)
    for module in imported:
        before = code_version.__wrapped__("mri")
        versions[aliases.get(module, module)] = "newer"
        assert code_version.__wrapped__("mri") != before, module


def test_a_file_that_is_written_to_meanwhile_is_not_cached(tmp_path):
    class Overtaken(Toy):
        def extract(self, cases):
            cases[0].image.write_text("22")
            return super().extract(cases)

    toy_cohort(tmp_path, [1])
    extract_batch(Overtaken(), cache := Cache(tmp_path / "cache"), [Case("a", {"": tmp_path / "0.png"})])
    assert cache.size() == (0, 0)


@given(position=st.integers(0, 170), cut=st.booleans())
def test_a_damaged_entry_is_a_missing_one(tmp_path, position, cut):
    cache = Cache(tmp_path)
    assert cache.put(KEY, ["note"], np.arange(3.0))
    notes, values = cache.get(KEY)
    assert (notes, values.tolist()) == (["note"], [0, 1, 2])
    (path,) = tmp_path.glob("*/*")
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content[:position] if cut else content)
    assert cache.get(KEY) is None


def test_a_full_disk_leaves_no_entry(tmp_path, monkeypatch):
    def fill_up(path, _content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert not Cache(tmp_path).put(KEY, [], np.zeros(1))
    assert not list(tmp_path.glob("*/*"))


def test_a_cache_that_cannot_be_written_costs_no_result(tmp_path, capsys):
    cohort = load_cohort(manifest := toy_cohort(tmp_path, [1, 2]))
    assert extract_features(cohort, Toy(), RunOptions(1, cache=manifest)).rows["toy__value"].tolist() == [1, 2]
    assert capsys.readouterr().err.count("Cannot write to the cache") == 1


def test_the_command_shows_the_cache_and_clears_nothing_else(tmp_path, capsys):
    Cache(tmp_path).put(KEY, [], np.zeros(1))
    (tmp_path / "ab" / "thesis.docx").touch()
    assert run(["cache", "--cache", str(tmp_path)]) == 0
    assert capsys.readouterr().out.startswith(f"{tmp_path}\n1 ")
    assert run(["cache", "clear", "--cache", str(tmp_path)]) == 0
    assert [path.name for path in tmp_path.glob("*/*")] == ["thesis.docx"]


@pytest.mark.skipif(os.name != "posix", reason="reads permission bits")
def test_the_cache_is_its_owners_alone_even_if_it_was_not(tmp_path):
    def open_to_others():
        return [path for path in [folder, *folder.rglob("*")] if path.stat().st_mode & 0o077]

    Cache(folder := tmp_path / "cache").put(KEY, [], np.zeros(1))
    assert not open_to_others()
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o755)
    cache_of(RunOptions(cache=folder))
    assert not open_to_others()

    (folder / "thesis.docx").touch()
    folder.chmod(0o755)
    cache_of(RunOptions(cache=folder))
    assert folder.stat().st_mode & 0o777 == 0o755


def test_the_cache_stays_within_its_limit_and_keeps_what_is_in_use(tmp_path, monkeypatch):
    monkeypatch.setenv("GLEASON_CACHE_GB", "0.001")
    cache, keys = cache_at(tmp_path), [make_key(number) for number in range(60)]
    for age, key in enumerate(keys):
        cache.put(key, [], np.zeros(6000))
        os.utime(next(tmp_path.glob(f"*/{key}*")), (age, age))
        assert cache.get(keys[0]) and cache.size()[1] <= 1_000_000
    assert [key for key in keys if cache.get(key)] == [keys[0], *keys[-17:]]
    monkeypatch.setenv("GLEASON_CACHE_GB", "10 GB")
    with pytest.raises(InputError, match="GLEASON_CACHE_GB is '10 GB'"):
        cache_at(tmp_path)
