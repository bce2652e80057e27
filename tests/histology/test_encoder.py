import json
import shutil
import sys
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
from gleason.histology.features.encoder.embedding import Encoder, covering, windows
from gleason.histology.features.encoder.serving import serve
from gleason.histology.features.group import Tile
from gleason.histology.modality import HistologyModality
from gleason.histology.phantoms import draw_tile, write_cohort
from gleason.run.options import RunOptions

DINO = "facebook/dinov2-small"
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 64, "patch_size": 16}


@given(st.integers(1, 200), st.integers(1, 200))
def test_windows_are_whole_and_cover_most_of_any_image(rows, columns):
    places = np.arange(rows * columns).reshape(rows, columns, 1)
    found = np.stack(list(windows(places, 32)))
    assert found.shape[1:] == (32, 32, 1)
    assert len(np.unique(found)) >= (2 / 3) ** 2 * places.size


@pytest.mark.parametrize("shape", [(20, 32), (32, 36), (37, 47), (100, 75)])
def test_without_cropping_every_corner_and_edge_reaches_the_model(shape):
    for row, column in [(0, 0), (-1, -1), (0, -1), *((at, at) for at in range(min(shape)))]:
        rgb = np.zeros((*shape, 3), np.uint8)
        rgb[row, column] = 255
        assert np.stack(list(covering(rgb, 32, 32))).max() > 100


def test_a_served_function_answers_and_fails_as_it_would_here():
    with serve(lambda a, b: a // b) as served:
        assert served(7, 2) == 3
        with pytest.raises(RuntimeError, match="by zero"):
            served(1, 0)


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


def as_input(rgb, mean, spread):
    import torch

    return ((torch.from_numpy(rgb) / 255 - torch.tensor(mean)) / torch.tensor(spread)).permute(2, 0, 1)[None]


def shaken(model):
    """Layer scales start near zero, and would hide every block."""
    for weights in model.requires_grad_(False).parameters():
        weights.normal_(std=0.3)
    return model.eval()


IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SMALL = {"embed_dim": 24, "depth": 1, "num_heads": 2, "num_classes": 0}


@pytest.mark.encoder
@pytest.mark.parametrize("name", ["UNI", "Virchow2", "H-optimus-0"])
def test_timms_pathology_encoders_are_built_as_their_cards_say(tmp_path, name):
    """Tiny, with random weights, in the files that each is published in."""
    import timm
    import torch
    from safetensors.torch import save_file

    swiglu = {"mlp_layer": timm.layers.SwiGLUPacked, "act_layer": torch.nn.SiLU}
    virchow = {"img_size": 224, "init_values": 1e-5, "reg_tokens": 4, "mlp_ratio": 5.3375, "global_pool": ""}
    optimus = (0.707223, 0.578729, 0.703617), (0.211883, 0.230117, 0.177517)
    architecture, in_file, on_card, scaling = {
        "UNI": ("vit_large_patch16_224", {}, {"init_values": 1e-5, "dynamic_img_size": True}, IMAGENET),
        "Virchow2": ("vit_huge_patch14_224", virchow, swiglu, IMAGENET),
        "H-optimus-0": ("vit_giant_patch14_reg4_dinov2", {}, {"init_values": 1e-5, "img_size": 224}, optimus),
    }[name]
    model, folder = shaken(timm.create_model(architecture, **SMALL, **in_file, **on_card)), tmp_path / name
    folder.mkdir()
    settings = {"input_size": [3, 224, 224], "mean": IMAGENET[0], "std": IMAGENET[1]}
    config = {"architecture": architecture, "model_args": SMALL | in_file, "pretrained_cfg": settings}
    (folder / "config.json").write_text(json.dumps(config))
    if name == "Virchow2":
        save_file(model.state_dict(), folder / "model.safetensors")
    else:
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    rgb = draw_tile("G4", side_px=224)
    output = model(as_input(rgb, *scaling))[0]
    expected = torch.cat([output[0], output[5:].mean(0)]) if name == "Virchow2" else output
    np.testing.assert_allclose(Encoder(model=str(folder)).measure(Tile(rgb, 0.5)), expected, atol=1e-4)
    recipe = HistologyModality(recipe_of(folder).model_copy(update={"input": {}})).resolve([])
    assert recipe.input == {"mpp": 0.5, "tile_px": 224}


@pytest.mark.encoder
@pytest.mark.parametrize("name", ["phikon-v2", "midnight", "registers"])
def test_transformers_pathology_encoders_are_built_as_their_cards_say(tmp_path, name):
    import torch
    from transformers import AutoConfig, AutoModel

    kind, extra = ("dinov2_with_registers", {"num_register_tokens": 4}) if name == "registers" else ("dinov2", {})
    config = AutoConfig.for_model(kind, **TINY, **extra, use_swiglu_ffn=name == "midnight")
    (model := shaken(AutoModel.from_config(config))).save_pretrained(folder := tmp_path / name)
    if name != "midnight":
        sizes = {"size": {"shortest_edge": 256}, "crop_size": {"height": 224, "width": 224}, "do_center_crop": True}
        processor = {"image_processor_type": "BitImageProcessor", "image_mean": IMAGENET[0], "image_std": IMAGENET[1]}
        (folder / "preprocessor_config.json").write_text(json.dumps(processor | sizes))
    rgb = draw_tile("G4")
    whole = np.array(Image.fromarray(rgb).resize((224, 224), Image.Resampling.BICUBIC))
    states = model(as_input(whole, *([(0.5,) * 3] * 2 if name == "midnight" else IMAGENET))).last_hidden_state[0]
    expected = {
        "phikon-v2": states[0],
        "midnight": torch.cat([states[0], states[1:].mean(0)]),
        "registers": states[5:].mean(0),
    }[name]
    given = {"model": str(folder), "tokens": "mean" if name == "registers" else None}
    encoder = Encoder(**given | Encoder(**given).pinned())
    np.testing.assert_allclose(encoder.measure(Tile(rgb, 0.5)), expected, atol=1e-4)


@pytest.mark.encoder
def test_resnet_18_gives_timms_embedding_to_workers_that_load_no_network():
    import timm

    from gleason.run.executor import run_each

    rgb, name = draw_tile("G3", side_px=224), "timm/resnet18.a1_in1k"
    model = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval().requires_grad_(False)
    options = RunOptions(jobs=1, quiet=True, device="cpu")
    with Encoder(model=name).running(options) as encoder:

        def work(tile):
            return encoder.measure(tile), "torch" in sys.modules

        ((found, imported),) = run_each(work, [Tile(rgb, 1.0)], options, "", lambda _: None)
    np.testing.assert_allclose(found, model(as_input(rgb, *IMAGENET))[0], atol=1e-4)
    assert not imported


@pytest.mark.encoder
def test_half_precision_is_measured_and_a_missing_device_is_named(tmp_path):
    from gleason.histology.features.encoder.network import MAX_HALF_ERROR, Network

    network = Network(save_tiny(tmp_path), None)
    assert 0 < network.half_error() < MAX_HALF_ERROR
    next(network.backbone.model.embeddings.patch_embeddings.parameters()).data *= 1e7
    assert not network.half_error() < MAX_HALF_ERROR
    with pytest.raises(InputError, match="--device cuda:99 cannot be used"):
        network.move_to("cuda:99")


@pytest.mark.encoder
def test_a_gated_model_says_how_to_get_access(monkeypatch):
    import huggingface_hub
    from huggingface_hub.errors import GatedRepoError

    def refuse(*_, **__):
        raise GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(InputError, match=r"is gated\. Ask for access at https://huggingface\.co/MahmoodLab/UNI"):
        Encoder(model="uni").names()
