"""The zone, and the simple rivals of an MRI evaluation."""

import numpy as np
import pandas as pd
import pytest
from mri_files import lesion, save
from sklearn.metrics import roc_auc_score
from tables import QUICK

import gleason

SPELLINGS = (["TZ", "transition zone", "R-TZa"], ["pz", "Peripheral", "PZpl left"])


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """Synthetic lesions. The significant ones are darker on ADC, and mostly peripheral."""
    folder, (image, mask), random = tmp_path_factory.mktemp("lesions"), lesion(), np.random.default_rng(0)
    outline, rows = save(folder / "mask.nii", mask), []
    for number in range(24):
        significant = number % 2
        t2 = save(folder / f"{number}-t2.nii", image + random.normal(0, 20, image.shape))
        adc = save(folder / f"{number}.nii", image + mask * random.normal(-150 * significant, 60))
        zone = SPELLINGS[significant ^ (number < 4)][number % 3]
        rows.append((number, ("GG1", "GG2")[significant], str(t2), str(adc), str(outline), zone))
    return pd.DataFrame(rows, columns=["patient", "label", "image_t2", "image_adc", "mask", "Lesion zone"])


def test_the_zone_is_learnt_from_in_any_spelling_and_a_case_may_lack_it(manifest, tmp_path):
    gleason.train(manifest, out=tmp_path / "m", **QUICK)
    model, cases = gleason.load(tmp_path / "m"), manifest.drop(columns="Lesion zone")
    graded = (model.grade(cases.assign(zone=zone), **QUICK) for zone in ("PZ", "peripheral zone", "TZ"))
    peripheral, spelt_out, transition = (each["p_GG2"].mean() for each in graded)
    assert peripheral == pytest.approx(spelt_out)
    assert peripheral > transition + 0.05
    (_, without), *_ = model.grade(cases[:1], **QUICK).iterrows()
    assert without["status"] == "ok"
    assert "No known value for zone" in without["message"]


def test_a_zone_column_of_other_words_is_noted(manifest):
    model = gleason.train(manifest.assign(**{"Lesion zone": "left"}), **QUICK)
    assert any("'Lesion zone' was not learnt from" in note for note in model.notes)


def test_the_papers_recipe_is_shown_beside_the_simple_rivals_too(manifest):
    recipe = gleason.read_recipe("radiomics-forest").model_copy(update={"rivals": {}})
    training, test = manifest[:16].assign(psa=np.arange(16)), manifest[16:].assign(psa=5)
    result = gleason.evaluate(training, test=test, recipe=recipe, features="psa", **QUICK)
    adc, size, clinical = result.others
    assert list(result.metrics["differences"]) == ["ADC alone", "size alone", "clinical columns alone"]
    assert adc.metrics["roc_area"]["value"] > 0.85
    assert size.metrics["roc_area"]["value"] == clinical.metrics["roc_area"]["value"] == 0.5


@pytest.mark.slow
def test_on_real_lesions_the_default_is_no_worse_than_adc_alone_and_finds_most_cancers(data):
    table = gleason.extract(data / "mri/prostatex-crops/manifest.csv", **QUICK)
    result, significant = gleason.evaluate(table, **QUICK), table["label"] == "significant"
    of_adc = roc_auc_score(significant, -table["image_adc__marker_adc_p10"])
    assert result.others[0].metrics["roc_area"]["value"] == pytest.approx(of_adc, abs=0.02)
    assert result.metrics["roc_area"]["value"] > of_adc > 0.75
    assert (result.predictions["predicted"][significant] == "significant").mean() > 0.6
