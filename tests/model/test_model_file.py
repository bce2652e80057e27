import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import GaussianNB
from tables import QUICK, saved, table_cohort

import gleason
from gleason.learn.catalogue import LEARNERS

COHORT = table_cohort(30)


def probabilities(model):
    return model.grade(COHORT, **QUICK).filter(regex="^p_").to_numpy()


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private-folder")
    gleason.train(saved(COHORT, folder / "cohort.csv"), features="x,noise", out=folder / "model.gleason", **QUICK)
    return folder / "model.gleason"


def edited(path, change):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy := path.with_name("edited.gleason"), "w") as new:
        contents = json.loads(old.read("model.json"))
        change(contents)
        for name in old.namelist():
            new.writestr(name, json.dumps(contents) if name == "model.json" else old.read(name))
    return copy


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_answers_the_same_when_loaded(tmp_path, learner):
    recipe = gleason.Recipe(name="mine", modality="table", learner={"kind": learner})
    model = gleason.train(COHORT, recipe=recipe, features="x,noise", out=tmp_path / "model.gleason", **QUICK)
    assert np.array_equal(probabilities(gleason.load(tmp_path / "model.gleason")), probabilities(model))


def test_the_file_holds_json_and_plain_arrays_and_no_id_or_path(stored):
    with zipfile.ZipFile(stored) as archive:
        arrays = [np.load(archive.open(name)) for name in archive.namelist() if name != "model.json"]
        text = archive.read("model.json").decode()
    assert {array.dtype.kind for array in arrays} <= set("fib")
    assert json.loads(text)["format_version"] == 2
    assert not any(word in text for word in ("person-", "case-", "north", "private-folder", "cohort.csv"))


def test_the_same_seed_gives_the_same_bytes(stored, tmp_path):
    gleason.train(stored.with_name("cohort.csv"), features="x,noise", out=tmp_path / "again.gleason", **QUICK)
    assert (tmp_path / "again.gleason").read_bytes() == stored.read_bytes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c.update(format_version=3), "newer gleason"),
        (lambda c: c["classes"].reverse(), "classes are wrong"),
        (lambda c: c["classes"].pop(), "classes do not fit"),
        (lambda c: c["sources"][0]["named"].pop("x"), "features do not fit"),
        (lambda c: c["classifier"].update(object="base.Sample"), "no part of a model"),
        (lambda c: c["self_check"][0].update(array=999), "array is missing"),
    ],
)
def test_a_newer_or_inconsistent_file_is_refused(stored, change, message):
    with pytest.raises(gleason.InputError, match=message):
        gleason.load(edited(stored, change))


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_damaged_file_is_refused_or_answers_as_before(stored, where, flipped):
    content = bytearray(stored.read_bytes())
    position = int(where * len(content))
    content[position] ^= flipped
    (damaged := stored.with_name("damaged.gleason")).write_bytes(content if flipped % 4 else content[:position])
    try:
        model = gleason.load(damaged)
    except gleason.InputError as refusal:
        assert "damaged.gleason" in str(refusal)
    else:
        assert np.array_equal(probabilities(model), probabilities(gleason.load(stored)))


def test_an_own_estimator_grades_but_is_not_pickled(tmp_path):
    model = gleason.train(COHORT, features="x", estimator=GaussianNB(), **QUICK)
    assert (model.grade(COHORT, **QUICK)["predicted"] == COHORT["label"]).mean() > 0.6
    with pytest.raises(gleason.InputError, match="no pickle"):
        model.save(tmp_path / "model.gleason")
    assert not list(tmp_path.iterdir())


def test_the_recipe_is_stored_with_every_default(demo_folder, tmp_path):
    recipe = gleason.Recipe(name="bare", modality="histology", features=["scattering"], learner={"kind": "blend"})
    few = gleason.read_cohort(demo_folder / "histology/manifest.csv")[::6]
    gleason.train(few, recipe=recipe, out=tmp_path / "model.gleason", jobs=1, quiet=True)
    with zipfile.ZipFile(tmp_path / "model.gleason") as archive:
        stored = json.loads(archive.read("model.json"))["sources"][0]["recipe"]
    assert stored["features"]["scattering"] == {"edition": 1, "finest_um": {"haematoxylin": 8, "clear": 8, "eosin": 32}}
    assert stored["learner"]["on_rest"] == {"kind": "logistic", "C": [0.03]} and "blur" in stored["input"]["screen"]
