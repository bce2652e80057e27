import json
import shutil
import zipfile
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import gleason
from gleason.core.case import Case
from gleason.core.errors import InputError
from gleason.features.batches import case_key
from gleason.features.recipe import Recipe, read_recipe
from gleason.histology.features.encoder.embedding import Encoder, windows
from gleason.histology.features.group import Tile
from gleason.histology.modality import HistologyModality
from gleason.histology.phantoms import draw_tile, write_cohort

DINO = "facebook/dinov2-small"
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 64, "patch_size": 16}


@given(st.integers(1, 200), st.integers(1, 200))
def test_windows_are_whole_and_cover_most_of_any_image(rows, columns):
    places = np.arange(rows * columns).reshape(rows, columns, 1)
    found = np.stack(list(windows(places, 32)))
    assert found.shape[1:] == (32, 32, 1)
    assert len(np.unique(found)) >= (2 / 3) ** 2 * places.size


@pytest.mark.skipif(find_spec("torch"), reason="PyTorch is installed")
def test_without_the_extra_the_error_says_how_to_install_it():
    with pytest.raises(InputError, match=r"pip install '\.\[encoder\]'"):
        HistologyModality(read_recipe("histology-encoder"))


def save_tiny(folder, seed=0):
    """A ViT with random weights."""
    import torch
    from transformers import ViTConfig, ViTModel

    torch.manual_seed(seed)
    ViTModel(ViTConfig(**TINY, intermediate_size=16), add_pooling_layer=False).save_pretrained(folder)
    return with_processor(folder)


def with_processor(folder):
    processor = {"image_processor_type": "ViTImageProcessor", "size": {"height": 64, "width": 64}}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def recipe_of(model):
    features = {"encoder": {"model": str(model)}}
    return Recipe(name="own", modality="histology", input={"mpp": 1}, features=features, learner={"kind": "logistic"})


@pytest.mark.encoder
def test_the_embedding_is_that_of_transformers_whatever_the_batch():
    from transformers import AutoImageProcessor, AutoModel

    tiles = [Tile(draw_tile(label), 1.0) for label in ("benign", "G3", "G5")]
    inputs = AutoImageProcessor.from_pretrained(DINO)(Image.fromarray(tiles[1].rgb), return_tensors="pt")
    output = AutoModel.from_pretrained(DINO)(**inputs)
    expected = np.hstack([output.pooler_output[0].detach(), output.last_hidden_state[0, 1:].mean(0).detach()])
    encoder = Encoder(model=DINO, tokens="both", batch=2)
    assert (len(encoder.names()), encoder.names()[384]) == (768, "mean_0000")
    np.testing.assert_allclose(encoder.measure_all(tiles)[1], expected, atol=1e-3)
    assert len(encoder.pinned()["revision"]) == 40


@pytest.mark.encoder
def test_a_large_tile_is_the_mean_of_its_windows(tmp_path):
    encoder, rgb = Encoder(model=str(save_tiny(tmp_path))), draw_tile("G4")[:64, :128]
    left, right, whole = encoder.measure_all([Tile(part, 1.0) for part in (rgb[:, :64], rgb[:, 64:], rgb)])
    assert np.abs(left - right).max() > 1e-3
    np.testing.assert_allclose(whole, (left + right) / 2, atol=1e-5)


@pytest.mark.encoder
@pytest.mark.parametrize("kind", ["resnet", "swin", "clip"])
def test_other_architectures_give_their_class_token_or_else_their_mean(tmp_path, kind):
    from transformers import AutoConfig, AutoModel

    settings, last = {
        "resnet": ({"hidden_sizes": [8, 12], "depths": [1, 1], "embedding_size": 4}, "mean_0011"),
        "swin": ({"embed_dim": 8, "depths": [1], "num_heads": [2], "image_size": 64, "window_size": 4}, "mean_0007"),
        "clip": ({"vision_config": TINY, "text_config": {**TINY, "vocab_size": 9}}, "class_0015"),
    }[kind]
    AutoModel.from_config(AutoConfig.for_model(kind, **settings)).save_pretrained(tmp_path)
    encoder = Encoder(model=str(with_processor(tmp_path)), tokens="class")
    assert encoder.names()[-1] == last
    assert encoder.measure(Tile(draw_tile("G3", side_px=64), 1.0)).shape == (len(encoder.names()),)


@pytest.mark.encoder
def test_the_cache_key_follows_the_weights(tmp_path):
    Image.fromarray(draw_tile("G3", side_px=64)).save(tmp_path / "a.png")
    case, keys = Case("a", {"": tmp_path / "a.png"}, mpp=1.0), []
    for seed in (1, 2, 1):
        settled = HistologyModality(recipe_of(save_tiny(tmp_path / "tiny", seed))).resolve([case])
        assert HistologyModality(settled).resolve([case]) == settled
        keys.append(case_key(case, HistologyModality(settled)))
    assert keys[0] == keys[2] != keys[1]


@pytest.mark.encoder
def test_a_model_file_finds_its_encoder_without_holding_its_path(tmp_path, monkeypatch):
    manifest, folder = write_cohort(tmp_path / "cohort", patients=8), save_tiny(tmp_path / "private" / "tiny", 3)
    gleason.train(manifest, recipe=recipe_of(folder), jobs=1, quiet=True).save(tmp_path / "a.gleason")
    with zipfile.ZipFile(tmp_path / "a.gleason") as file:
        assert not any(b"private" in file.read(name) for name in file.namelist())

    def graded():
        return gleason.load(tmp_path / "a.gleason").grade(manifest, jobs=1, cache=False, quiet=True).filter(like="p_")

    first = graded()
    assert first.notna().all(axis=None)
    shutil.move(folder, tmp_path / "tiny")
    with pytest.raises(InputError, match="put that folder in the working directory"):
        graded()
    monkeypatch.chdir(tmp_path)
    assert graded().equals(first)
    save_tiny(tmp_path / "tiny", 4)
    with pytest.raises(InputError, match="its files have changed"):
        graded()


@pytest.mark.encoder
def test_a_models_own_code_is_not_run(tmp_path):
    (save_tiny(tmp_path) / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_config(tmp_path, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})
    with pytest.raises(InputError, match="needs its own code"):
        Encoder(model=str(tmp_path)).names()
    assert not (tmp_path / "ran").exists()


@pytest.mark.encoder
def test_pickled_weights_are_refused_however_they_are_named(tmp_path):
    import torch
    from safetensors.torch import load_file

    weights = load_file(save_tiny(tmp_path) / "model.safetensors")
    torch.save(weights, tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").rename(tmp_path / "model-1.safetensors")
    index = {"metadata": {}, "weight_map": dict.fromkeys(weights, "pytorch_model.bin")}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(InputError, match=r"keeps weights in pytorch_model\.bin"):
        Encoder(model=str(tmp_path)).names()
    (tmp_path / "model-1.safetensors").unlink()
    with pytest.raises(InputError, match="Pickled weights"):
        Encoder(model=str(tmp_path)).names()


@pytest.mark.encoder
def test_missing_weights_are_not_made_up(tmp_path):
    edit_config(save_tiny(tmp_path), num_hidden_layers=2)
    with pytest.raises(InputError, match=r"lacks \d+ weights"):
        Encoder(model=str(tmp_path)).names()
