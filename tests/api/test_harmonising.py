"""A recipe's `combat` step, on synthetic tables with a planted site effect."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from tables import QUICK

import gleason
from gleason.core.errors import InputError

SITES = {"north": (0, 1), "south": (6, 2), "east": (-5, 0.5), "west": (12, 3)}  # shift and scale


def cohort(sites, each=50, effect=0.7, seed=0):
    random, site = np.random.default_rng(seed), np.repeat(sites, each)
    cancer, age = np.arange(len(site)) % 2, random.normal(65, 8, len(site))
    shift, scale = np.array([SITES[name] for name in site]).T[..., None]
    values = shift + scale * (random.normal(size=(len(site), 8)) + effect * cancer[:, None])
    table = pd.DataFrame(values).add_prefix("f").assign(site=site, age=age, truth=cancer)
    return table.assign(patient=[f"{seed}-{n}" for n in table.index], label=np.where(cancer, "cancer", "benign"))


def recipe(**combat):
    return gleason.Recipe.parse(gleason.read_recipe("table").model_dump() | {"name": "combat", "combat": combat}, "")


def auc(graded):
    return roc_auc_score(graded["label"] == "cancer", graded["p_cancer"])


@pytest.mark.parametrize("split", ["patient", "site"])
def test_a_planted_site_effect_is_removed(split):
    recipes = [recipe(keep="age"), "table"]
    result = gleason.evaluate(cohort(["north", "south", "east"]), recipe=recipes, features="f*", split=split, **QUICK)
    assert auc(result.predictions) > 0.87 > 0.75 > auc(result.others[0].predictions)


def test_it_leaks_no_label_where_sites_differ_in_their_grades():
    noise = cohort(["north", "south"], 100, effect=0)
    cancer = np.random.default_rng(1).random(200) < np.where(noise["site"] == "north", 0.2, 0.8)
    noise["label"] = np.where(cancer, "cancer", "benign")
    result = gleason.evaluate(noise, recipe=[recipe(), "table"], features="f*", **QUICK)
    assert auc(result.predictions) < 0.58 < 0.7 < auc(result.others[0].predictions)


def test_a_saved_model_takes_in_a_new_site_from_unlabelled_cases(tmp_path):
    gleason.train(cohort(["north", "south"]), recipe=recipe(keep="age"), features="f*", out=tmp_path / "m", **QUICK)
    assert b"north" not in zipfile.ZipFile(tmp_path / "m").read("model.json")
    model, labelled = gleason.load(tmp_path / "m"), cohort(["west"], 100, seed=1)
    west = labelled.drop(columns=["label", "truth"])
    graded = model.grade(west, **QUICK)
    assert (graded["predicted"] == labelled["label"]).mean() > 0.75
    assert graded["message"].str.startswith("Its site is new").all()
    assert model.grade(west[:3], **QUICK)["message"].str.startswith("Not harmonised").all()
    assert model.grade(west.drop(columns=["site", "age"]), **QUICK)["message"].str.startswith("Not harmonised").all()

    model.with_sites(west, **QUICK).save(tmp_path / "m")
    alone = gleason.load(tmp_path / "m").grade(west[:1], **QUICK)
    assert (alone["p_cancer"][0], alone["message"][0]) == (pytest.approx(graded["p_cancer"][0]), "")


@pytest.mark.parametrize(
    ("combat", "message"),
    [({"keep": "label"}, "leak"), ({"keep": "truth"}, "leak"), ({"by": "scanner"}, "does not have")],
)
def test_a_wrong_column_is_refused(combat, message):
    with pytest.raises(InputError, match=message):
        gleason.train(cohort(["north", "south"]), recipe=recipe(**combat), features="f*", **QUICK)
