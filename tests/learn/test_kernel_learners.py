import numpy as np
import pytest
from learn_samples import accuracy, blobs, sample_of
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from gleason.learn import solve_mkl
from gleason.learn.folds import subsample
from gleason.learn.kernels import machine as kernel_machine
from gleason.learn.kernels.projection import Projection
from gleason.learn.learners.gaussian_process import GaussianProcess
from gleason.learn.learners.mkl import MKL, AverageKernel, GaussianKernel, PolynomialKernel, ProductKernel
from gleason.learn.learners.svm import SVM
from gleason.learn.pipeline import Fitting, fit_classifier
from gleason.learn.stored import flatten

TRAINING, HELD = blobs(90, apart=1.5), blobs(200, seed=1, apart=1.5)
BOTH = np.vstack([TRAINING.values, HELD.values])
STANDARDISED = StandardScaler().fit(TRAINING.values).transform(BOTH)


def scores(learner, candidate, training=TRAINING):
    return learner.fit(training, [candidate], seed=0)[0].scores(HELD.values)


def libsvm_scores(kernel, C):
    """`kernel` compares the training rows, then the held rows, with the training rows."""
    machine = OneVsRestClassifier(SVC(C=C, kernel="precomputed", tol=1e-6)).fit(kernel[:90], TRAINING.labels)
    return machine.decision_function(kernel[90:])


def components(columns):
    return make_pipeline(StandardScaler(), PCA(0.9)).fit(TRAINING.values[:, columns]).transform(BOTH[:, columns])


def papers_kernels(points):
    sigmas = (0.5, 1, 2, 5, 7, 10, 15, 20, 100, 1000)
    gaussians = [rbf_kernel(points, points[:90], gamma=0.5 / sigma**2) for sigma in sigmas]
    return np.array(gaussians + [polynomial_kernel(points, points[:90], degree, gamma=1) for degree in (1, 2, 3)])


def unit_trace(kernels):
    return kernels / np.trace(kernels, axis1=-2, axis2=-1)[..., None, None]


@pytest.mark.parametrize("shape", [(50, 8), (8, 50)])
def test_principal_components_match_scikit_learns(shape):
    values = np.random.default_rng(0).normal(size=shape).cumsum(axis=1)
    ours = Projection.fit(values, np.arange(shape[1]), 0.9)(values)
    theirs = make_pipeline(StandardScaler(), PCA(0.9)).fit_transform(values)
    np.testing.assert_allclose(np.abs(ours), np.abs(theirs), atol=1e-8)


@pytest.mark.parametrize("C", [0.1, 10])
def test_the_svm_matches_scikit_learns(C):
    gaussian, linear = rbf_kernel(STANDARDISED, STANDARDISED[:90]), STANDARDISED @ STANDARDISED[:90].T / 6
    np.testing.assert_allclose(scores(SVM(), C), libsvm_scores(gaussian, C), atol=0.01)
    np.testing.assert_allclose(scores(SVM(kernel="linear"), C), libsvm_scores(linear, C), atol=0.01)


@pytest.mark.parametrize(
    ("learner", "combine"),
    [
        (AverageKernel(), lambda kernels: unit_trace(kernels).mean(axis=0)),
        (ProductKernel(), lambda kernels: np.abs(kernels.prod(axis=0)) ** (1 / 13)),
        (PolynomialKernel(), lambda kernels: kernels[12]),
        (GaussianKernel(), lambda kernels: kernels[2]),  # six components of variance 1 ask for sqrt(3), so sigma 2
    ],
)
def test_the_papers_fixed_kernels_match_libsvm_on_their_formulas(learner, combine):
    kernel = combine(papers_kernels(np.hstack([components(slice(3)), components(slice(3, 6))])))
    np.testing.assert_allclose(scores(learner, 100), libsvm_scores(unit_trace(kernel), 100 * 90 / 60), atol=0.01)


def test_mkl_solves_the_papers_problem_on_unit_trace_kernels():
    kernels = unit_trace(np.vstack([papers_kernels(components(group)) for group in (slice(3), slice(3, 6))]))
    (scorer,) = MKL(tolerance=1e-5).fit(TRAINING, [100], seed=0)
    expected = solve_mkl(kernels[:, :90], TRAINING.labels, 150, tolerance=1e-5).weights
    np.testing.assert_allclose(scorer.weights, expected, atol=2e-3)
    np.testing.assert_allclose(
        scorer.scores(HELD.values), libsvm_scores(np.tensordot(scorer.weights, kernels, 1), 150), atol=1e-3
    )
    assert scorer.kernel_weights()["noise"]["gaussian 0.5"] == scorer.weights[13]


@pytest.mark.parametrize("variance", [1, 100])
def test_the_gaussian_process_matches_scikit_learns(variance):
    for k, ours in enumerate(scores(GaussianProcess(), variance).T):
        theirs = GaussianProcessClassifier(variance * RBF(3**0.5), optimizer=None)
        theirs.fit(STANDARDISED[:90], TRAINING.labels == k)
        np.testing.assert_allclose(ours, theirs.latent_mean_and_variance(STANDARDISED[90:])[0], atol=1e-4)


@pytest.mark.parametrize(("kind", "candidate"), [(SVM, 1), (MKL, 100), (AverageKernel, 10)])
def test_with_every_row_a_landmark_the_low_rank_form_is_the_exact_one(kind, candidate):
    np.testing.assert_allclose(scores(kind(exact_rows=0), candidate), scores(kind(), candidate), atol=0.1)


@pytest.mark.parametrize(("kind", "candidate"), [(SVM, 1), (MKL, 10), (GaussianProcess, 1)])
def test_with_few_landmarks_the_low_rank_form_grades_as_well(kind, candidate):
    training, held = blobs(600, apart=1.5), blobs(2000, seed=1, apart=1.5)
    (exact,), (low_rank,) = (each.fit(training, [candidate], 0) for each in (kind(), kind(exact_rows=0, landmarks=100)))
    assert accuracy(low_rank, held) > accuracy(exact, held) - 0.01


@pytest.mark.parametrize("kind", [MKL, GaussianProcess])
def test_a_low_rank_model_does_not_grow_with_the_training_rows(kind):
    def stored_numbers(n):
        arrays = []
        flatten(kind(exact_rows=100, landmarks=30).fit(blobs(n), [10], seed=0)[0], arrays)
        return sum(array.size for array in arrays)

    assert stored_numbers(3000) == stored_numbers(101) < stored_numbers(100)


@pytest.mark.parametrize("kind", [SVM, GaussianProcess])
def test_a_low_rank_model_is_calibrated_in_low_rank_though_its_inner_folds_are_small(kind):
    just_over, always = (fit_classifier(TRAINING, (), kind(exact_rows=n, landmarks=20), Fitting(), 0) for n in (89, 0))
    np.testing.assert_array_equal(just_over[1].probabilities, always[1].probabilities)


def test_kernels_too_large_for_memory_take_the_low_rank_form(monkeypatch):
    monkeypatch.setattr(kernel_machine, "MAX_EXACT_BYTES", 26 * 2 * 40**2)
    assert len(MKL().fit(TRAINING, [10], seed=0)[0].coefficients) == 40


def test_a_subsample_keeps_a_rare_class_whole_and_the_rest_in_proportion():
    labels = np.repeat([0, 1, 2], [6000, 3000, 7])
    np.testing.assert_allclose(np.bincount(labels[subsample(labels, 907, seed=0)]), [600, 300, 7], atol=1)


def test_a_linear_kernel_is_not_led_astray_by_the_features_units():
    tiny = sample_of(TRAINING.values * 1e-12 + 1e-9, TRAINING.labels)
    (scorer,) = SVM(kernel="linear").fit(tiny, [1], seed=0)
    np.testing.assert_allclose(scorer.scores(HELD.values * 1e-12 + 1e-9), scores(SVM(kernel="linear"), 1), atol=0.01)
