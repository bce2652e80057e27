"""The features as scikit-learn transformers, on the demo's synthetic phantoms."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mri_files import lesion, save
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import gleason
from gleason.histology import HistologyTransformer
from gleason.mri import RadiomicsTransformer

TRANSFORMERS = {"histology": HistologyTransformer, "mri": RadiomicsTransformer}
# The other checks feed an estimator matrices of numbers. `test_the_contract_on_files` asks the same of paths.
CHECKS = (
    *("estimator_cloneable", "estimator_repr", "estimator_tags_renamed", "valid_tag_types", "mixin_order"),
    *("no_attributes_set_in_init", "parameters_default_constructible", "do_not_raise_errors_in_init_or_set_params"),
    *("get_params_invariance", "set_params", "get_feature_names_out_error", "transformers_unfitted"),
)


@pytest.fixture(params=TRANSFORMERS)
def kind(request):
    return request.param


@pytest.fixture
def cohort(kind, demo_folder):
    return gleason.read_cohort(demo_folder / kind / "manifest.csv")


@pytest.mark.parametrize("check", CHECKS)
def test_scikit_learns_checks(kind, check):
    getattr(estimator_checks, f"check_{check}")(TRANSFORMERS[kind].__name__, TRANSFORMERS[kind]())


def test_the_contract_on_files(kind, cohort):
    few, transformer = cohort.iloc[[9, 2, 30]], TRANSFORMERS[kind]()
    with pytest.raises(NotFittedError):
        transformer.transform(few)
    settings, given = transformer.get_params(), few.copy()
    assert transformer.fit(few) is transformer
    state, values = dict(vars(transformer)), transformer.transform(few)
    assert (transformer.get_params(), vars(transformer)) == (settings, state)
    pd.testing.assert_frame_equal(few, given)
    np.testing.assert_equal(clone(transformer).fit_transform(few), values)
    np.testing.assert_equal(pickle.loads(pickle.dumps(transformer)).transform(few), values)
    np.testing.assert_equal(transformer.transform(few.iloc[[2, 0, 2]]), values[[2, 0, 2]])  # as a bootstrap draws them


def test_the_table_is_extracts(kind, cohort):
    few = cohort.iloc[[9, 2, 30]]
    table = TRANSFORMERS[kind]().set_output(transform="pandas").fit_transform(few)
    expected = gleason.extract(few, jobs=1, quiet=True).filter(like="__").set_axis(few.index)
    assert table.shape[1] > 10
    pd.testing.assert_frame_equal(table, expected, check_column_type=False)


def test_a_pipeline_is_cross_validated_by_patient(kind, cohort):
    pipeline = make_pipeline(TRANSFORMERS[kind](), SimpleImputer(), StandardScaler(), LogisticRegression())
    options = {"groups": cohort["patient"], "cv": StratifiedGroupKFold(2), "error_score": "raise"}
    scores = cross_val_score(pipeline, cohort, cohort["label"], **options)
    on_table = cross_val_score(pipeline[1:], pipeline[0].fit_transform(cohort), cohort["label"], **options)
    assert scores.tolist() == on_table.tolist()
    assert scores.mean() > cohort["label"].value_counts(normalize=True).max()


def test_paths_stand_for_a_table(demo_folder):
    tiles = gleason.read_cohort(demo_folder / "histology/manifest.csv").head(2)
    paths = [demo_folder / "histology" / image for image in tiles["image"]]
    by_path = HistologyTransformer(mpp=float(tiles["mpp"].iloc[0])).fit_transform(paths)
    np.testing.assert_equal(by_path, HistologyTransformer().fit_transform(tiles))


@pytest.fixture
def pair(tmp_path):
    return tuple(save(tmp_path / name, each) for name, each in zip(("t2.nii", "mask.nii"), lesion(), strict=True))


def test_a_parameter_file_gives_pyradiomics_features(pair):
    transformer, expected = (
        RadiomicsTransformer(params={"binWidth": 10}),
        gleason.mri.radiomics(*pair, {"binWidth": 10}),
    )
    assert transformer.fit_transform([pair]).tolist() == [list(expected.values())]
    assert transformer.get_feature_names_out().tolist() == [f"image__{name}" for name in expected]


def test_a_case_without_features_is_never_passed_on_unasked(pair):
    cases = [pair, (Path("absent.nii"), pair[1]), pair]
    with pytest.raises(gleason.InputError, match=r"1 of 2 cases.*absent\.nii"):
        RadiomicsTransformer().fit_transform(cases)
    assert np.isnan(RadiomicsTransformer(errors="nan").fit_transform(cases)).all(axis=1).tolist() == [
        False,
        True,
        False,
    ]


def test_wrong_input_is_refused(pair):
    for transformer, cases, message in [
        (RadiomicsTransformer(), np.ones((3, 2)), "path of its image and mask"),
        (RadiomicsTransformer(), [pair[0]], "path of its image and mask"),
        (RadiomicsTransformer("histology"), [pair], "a recipe for MRI"),
        (RadiomicsTransformer(errors="skip"), [pair], "errors"),
        (HistologyTransformer(), [pair[0]], "holds MRI"),
    ]:
        with pytest.raises(gleason.InputError, match=message):
            transformer.fit(cases)
    inside = lesion()[1]
    inside[1:3, 5:12, 5:12] = 2
    save(pair[1], inside)
    with pytest.raises(gleason.InputError, match="several lesions"):
        RadiomicsTransformer().fit_transform([pair])


def test_scikit_learn_is_imported_only_when_asked_for():
    code = (
        "import sys, gleason.histology; from gleason.mri import radiomics, voxel_maps; print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
