"""The learners and the calibration of the `mri` and `table` recipes, on synthetic rows."""

from dataclasses import replace

import numpy as np
import pytest
from learn_samples import sample_of
from scipy.special import expit, log_softmax, ndtr
from scipy.stats import f_oneway, norm
from sklearn.metrics import roc_auc_score

from gleason.learn.known_effects import clinical_effects, marker_effects
from gleason.learn.learners import adaptive_ridge, known_first
from gleason.learn.learners.adaptive_ridge import AdaptiveRidge
from gleason.learn.learners.known_first import KnownFirst
from gleason.learn.learners.rank_logistic import NORMAL_SCORES, NormalScores, RankLogistic
from gleason.learn.uncertainty.calibration import LogisticCalibrator

NAMES = ("image_adc__marker_adc_p10", *(f"image_adc__texture_{i}" for i in range(100)))


def lesions(n, seed, adc=-1.0, texture=0.0):
    random = np.random.default_rng(seed)
    labels, values = np.arange(n) % 2, random.normal(size=(n, len(NAMES)))
    values[:, 0] += adc * labels
    values[:, 1:11] += texture * labels[:, None]
    return sample_of(values, labels, NAMES)


def auc(learner, training, test):
    (scorer,) = learner.fit(training, learner.candidates()[:1], 0)
    return roc_auc_score(test.labels, scorer.scores(test.values)[:, 1])


def test_useless_texture_costs_a_small_cohort_next_to_nothing():
    test = lesions(2000, 99)
    of_adc = roc_auc_score(test.labels, -test.values[:, 0])
    assert np.mean([auc(KnownFirst(), lesions(50, seed), test) for seed in range(8)]) > of_adc - 0.03
    assert np.mean([auc(RankLogistic(), lesions(50, seed), test) for seed in range(8)]) < of_adc - 0.1


def test_texture_that_helps_is_used():
    training, test = lesions(200, 0, texture=0.7), lesions(2000, 1, texture=0.7)
    assert auc(KnownFirst(), training, test) > 0.88 > 0.78 > auc(KnownFirst(texture_prior=0), training, test)


def test_a_cohort_can_overturn_what_is_known():
    assert auc(KnownFirst(), lesions(80, 0, adc=1.5), lesions(2000, 1, adc=1.5)) > 0.8


def test_repeating_each_patients_row_is_no_further_evidence():
    once = lesions(60, 0, texture=0.3)
    (plain,), (repeated,) = (KnownFirst().fit(each, [1], 0) for each in (once, once.rows(np.arange(60).repeat(5))))
    np.testing.assert_allclose(repeated.scores(once.values), plain.scores(once.values), atol=0.15)


def test_the_marginal_likelihood_is_that_of_numerical_integration():
    random = np.random.default_rng(0)
    x = random.normal(size=(120, 1))
    positive = random.random(120) < expit(x[:, 0] - 0.5)
    prior = known_first._Prior(np.array([0.3]), np.array([[0.5]]), 1)
    mode, evidence = known_first._posterior(x, positive, np.ones(120), prior, 1)
    intercept, slope = np.meshgrid(*[np.arange(-2, 2, 0.02)] * 2)
    logits = intercept[..., None] + slope[..., None] * x[:, 0]
    density = np.exp((positive * logits - np.logaddexp(0, logits)).sum(axis=2))
    density *= norm.pdf(intercept, 0, known_first.INTERCEPT_SD) * norm.pdf(slope, 0.3, 0.5)
    assert evidence == pytest.approx(np.log(density.sum() * 0.02**2), abs=0.02)
    assert mode == pytest.approx([intercept.flat[density.argmax()], slope.flat[density.argmax()]], abs=0.02)


def test_known_columns_are_found_under_their_usual_names():
    stated = ["lesion_PIRADS", "PI-RADS v2", "psad", "PSA density (ng/ml2)", "psa", "psa_date", "pirads=3"]
    assert [odds > 0 for odds in clinical_effects([f"table__{n}" for n in stated]).values()] == [1, 1, 1, 1, 0, 0, 0]
    of_params = [f"image_{s}__original_firstorder_{f}" for s in ("t2", "adc") for f in ("Mean", "10Percentile")]
    assert list(np.sign(marker_effects([*of_params, "image_t2__original_shape_VoxelVolume"]))) == [0, 0, 0, -1, 1]


def test_adaptive_ridge_finds_a_few_columns_among_many_and_a_difference_in_spread():
    def table(n, seed, shift, spread):
        labels, values = np.arange(n) % 2, np.random.default_rng(seed).normal(size=(n, 2500))
        values[labels == 1, -3:] = values[labels == 1, -3:] * spread + shift
        return sample_of(values, labels)

    for shift, spread in ((1.2, 1), (0, 4)):
        training, test = table(120, 0, shift, spread), table(300, 1, shift, spread)
        assert auc(AdaptiveRidge(), training, test) > 0.85 > 0.7 > auc(RankLogistic(), training, test)
    assert [len(AdaptiveRidge().for_rows(n).candidates()) for n in (499, 500)] == [1, 3]


def test_relevance_is_the_f_statistic():
    sample = sample_of(np.random.default_rng(0).normal(size=(40, 5)), np.arange(40) % 3)
    expected = f_oneway(*(sample.values[sample.labels == k] for k in range(3))).statistic
    np.testing.assert_allclose(adaptive_ridge._f_ratios(sample.values, sample) * 37 / 2, expected)


def test_normal_scores_interpolate_between_quantiles_and_share_ties():
    random = np.random.default_rng(0)
    values = np.column_stack([random.lognormal(size=70), random.integers(0, 3, 70), np.ones(70)])
    normalise, new = NormalScores.fit(values), np.vstack([values, random.normal(1, 3, (50, 3))])
    np.testing.assert_allclose(normalise.quantiles, np.quantile(values, ndtr(NORMAL_SCORES), axis=0).T)
    for column, quantiles, found in zip(new.T, normalise.quantiles, normalise(new).T, strict=True):
        levels = np.unique(quantiles)
        expected = np.interp(column, levels, [NORMAL_SCORES[quantiles == level].mean() for level in levels])
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("slope", [0.2, 1, 6])
def test_logistic_calibration_recovers_the_true_probabilities(slope):
    random = np.random.default_rng(0)
    logits = random.normal(size=(6000, 3))
    truth = np.exp(log_softmax(logits + np.array([1.5, 0, -1]), axis=1))
    labels = (random.random((6000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    calibrate = LogisticCalibrator.fit(logits / slope, sample_of(logits, labels))
    assert np.abs(calibrate(logits / slope) - truth).mean() < 0.015


def test_logistic_calibration_keeps_the_order_of_scores_that_a_small_cohort_cannot_test():
    sample = lesions(40, 0, adc=-0.3)
    scores = log_softmax(sample.values[:, :1] * [0, 1], axis=1)
    found = LogisticCalibrator.fit(scores, replace(sample, values=scores))(scores)[:, 1]
    assert (np.argsort(found) == np.argsort(scores[:, 1])).all()
    assert found.mean() == pytest.approx(0.5, abs=0.01)
