"""Recipes as editors save them, and damaged."""

import pytest
from cohort_files import damaged
from hypothesis import given
from hypothesis import strategies as st

from gleason import InputError, read_recipe
from gleason.features.modalities import modality_of

TEXT = """\
# Größe: 0.5 µm
modality: histology
input:
  mpp: 0.5
features:
  colour:
    bins: 12
learner:
  kind: logistic
  C: [1e-2, 10]
validation:
  folds: 3
"""


def read(tmp_path, content):
    (tmp_path / "mine.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    recipe = read_recipe(tmp_path / "mine.yaml")
    modality = modality_of(recipe)
    return modality.input.mpp, len(modality.names), recipe.build_learner(), recipe.validation.folds


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("1e-2", "0.01").replace("12", "'12'"),
        TEXT.replace("histology", "HISTOLOGY").replace("logistic", "Logistic") + "pooling: Mean\n",
        TEXT + "description:\nfitting:\nselection:\npooling:\n",
        TEXT + "description: 2024\n",
        TEXT.replace(" ", "\xa0"),
        TEXT.replace(":", "\xa0:").replace("folds", "\u200bfolds").replace("12", "12\u202f"),
        TEXT.replace("folds: 3", "folds: &n 3\n  repeats: *n"),
    ],
)
def test_saved_another_way(tmp_path, content):
    assert read(tmp_path, content) == read(tmp_path, TEXT)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.replace("  mpp", "\tmpp"), "line 4.*a tab"),
        (TEXT + "a: &a [*a]", "over the limit of 100,000 values"),
        (TEXT + "input:\n  mpp: 1\n", "line 13: 'input' is given twice"),
        (TEXT.replace("0.5\n", "0,5\n"), "mpp.*'0,5'"),
        (TEXT.replace("0.5\n", "2024-13-45\n"), "mine.yaml"),
        (TEXT.encode("cp1252"), "UTF-8"),
        (TEXT + "#" * 1_000_000, "over 1,000,000 bytes"),
    ],
    ids=range(7),
)
def test_a_fault_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@given(content=damaged(TEXT.encode()) | st.integers(0, len(TEXT)).map(lambda length: TEXT.encode()[:length]))
def test_damage_gives_a_message_or_the_values_that_still_stand(tmp_path, content):
    try:
        mpp, _, _, folds = read(tmp_path, content)
    except InputError as error:
        assert "mine" in str(error)
        return
    assert mpp == 0.5 or b"\ninput:\n  mpp: 0.5\n" not in content
    assert folds == 3 or not content.endswith(b"\nvalidation:\n  folds: 3\n")
