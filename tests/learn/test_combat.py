"""ComBat on synthetic sites."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from gleason.learn.combat import Combat


def cohort(seed, sizes=(30, 50, 12)):
    """Values as sites distort them, each row's site and age, and the values as they truly are."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed + 1)
    shifts, scales = fixed.normal([[0], [2], [-1], [3]], 1, (4, 25)), fixed.uniform(0.5, 2, (4, 25))
    sites = np.arange(len(sizes)).repeat(sizes)
    age = random.normal(60 + 3 * sites, 8)[:, None]
    noise, of_age = random.normal(size=(len(sites), 25)), age * fixed.normal(0, 0.1, 25)
    return of_age + shifts[sites] + scales[sites] * noise, sites, age, of_age + noise


@pytest.mark.slow
def test_it_agrees_with_neuroharmonize_on_training_rows_and_new_ones(peer_python):
    parts = [cohort(seed)[:3] for seed in (0, 1)]
    asked = [{"values": v.tolist(), "covariates": {"SITE": s.tolist(), "age": a[:, 0].tolist()}} for v, s, a in parts]
    command = [peer_python("neuroharmonize"), Path(__file__).parents[1] / "neuroharmonize_oracle.py"]
    answer = subprocess.run(command, input=json.dumps(asked), capture_output=True, text=True, check=True)
    combat = Combat.fit(*parts[0])
    for part, expected in zip(parts, json.loads(answer.stdout), strict=True):
        np.testing.assert_allclose(combat(*part), expected, atol=1e-4)


def test_it_removes_sites_keeps_age_and_takes_in_a_new_site():
    values, sites, age, truth = cohort(0, (300,) * 4)
    old = sites < 3
    combat = Combat.fit(values[old], sites[old], age[old])
    found = combat.with_site(values[~old], age[~old])(values, sites, age)

    def agreement(values):
        return min(np.corrcoef(a, b)[0, 1] for a, b in zip(values.T, truth.T, strict=True))

    assert agreement(values) < 0.6 < 0.97 < agreement(found)
    np.testing.assert_array_equal(found[old], combat(values[old], sites[old], age[old]))


def test_missing_and_constant_values_stay_as_they_are_and_bias_nothing():
    values, sites, age, _ = cohort(0, (400, 400))
    holed = np.where(np.random.default_rng(0).random(values.shape) < 0.2, np.nan, values)
    holed[:, 0], holed[:, 1], holed[sites == 0, 2] = 7, np.nan, np.nan
    found = Combat.fit(holed, sites, age)(holed, sites, age)
    assert (np.isnan(found) == np.isnan(holed)).all()
    assert (found[:, 0] == 7).all()
    assert np.nanmean(np.abs(found - Combat.fit(values, sites, age)(values, sites, age))[:, 3:]) < 0.07
