"""A timm or transformers model from its folder, and what it expects of its input."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from gleason.histology.features.encoder.files import PICKLED, is_timm
from gleason.histology.features.encoder.known import Colour, Known, Tokens

USUAL_INPUT_PX = 224


@dataclass(frozen=True)
class Backbone:
    model: torch.nn.Module
    # Of the last layer: any `class` token, and the `mean` of the patches. Given True, of all others.
    parts: Callable[[torch.Tensor, bool], dict[str, torch.Tensor]]
    tokens: Tokens  # its own pooling
    input_px: int
    normalisation: tuple[Colour, Colour]
    processor: Any = None  # transformers' own, which may crop


def load_backbone(folder: Path, card: Known | None) -> Backbone:
    return _of_timm(folder, card) if is_timm(folder) else _of_transformers(folder, card)


def _of_timm(folder: Path, card: Known | None) -> Backbone:
    import timm
    from safetensors.torch import load_file

    config = json.loads((folder / "config.json").read_bytes())
    if not timm.is_model(config["architecture"]):
        raise ValueError(f"timm {timm.__version__} has no architecture '{config['architecture']}'")
    safe, settings = folder / "model.safetensors", config.get("pretrained_cfg", config)
    weights = load_file(safe) if safe.is_file() else torch.load(folder / PICKLED, "cpu", weights_only=True)
    arguments = _implied_by(weights) | config.get("model_args", {}) | {"num_classes": 0, "checkpoint_path": None}
    if card:
        arguments.setdefault("img_size", card.input_px)
    shape = {name: settings[name] for name in ("input_size", "fixed_input_size") if name in settings}
    model = timm.create_model(config["architecture"], pretrained=False, pretrained_cfg_overlay=shape, **arguments)
    missing, unused = model.load_state_dict(weights, strict=False)
    _require_all(missing)
    heads = model.pretrained_cfg.get("classifier") or "head"
    if unused := [name for name in unused if not name.startswith(heads if isinstance(heads, str) else tuple(heads))]:
        raise ValueError(f"its architecture has no place for {len(unused)} weights, such as {unused[0]}")
    has_class_token, pooling = getattr(model, "cls_token", None) is not None, getattr(model, "global_pool", "avg")
    is_pooled = not has_class_token or pooling not in ("", "token")

    def parts(pixels: torch.Tensor, _with_registers: bool) -> dict[str, torch.Tensor]:
        states = model.forward_features(pixels)
        found = {"class": states[:, 0]} if has_class_token else {}
        if is_pooled:
            return found | {"mean": model.forward_head(states, pre_logits=True)}
        return found | {"mean": states[:, model.num_prefix_tokens :].mean(dim=1)}

    stated = model.pretrained_cfg | settings
    side = torch.tensor(arguments.get("img_size") or stated["input_size"]).flatten()[-1]
    tokens: Tokens = card.tokens if card else "mean" if is_pooled else "class" if pooling else "both"
    return Backbone(model, parts, tokens, int(side), (card and card.normalisation) or (stated["mean"], stated["std"]))


def _implied_by(weights: dict[str, torch.Tensor]) -> dict[str, Any]:
    """Arguments that model cards ask for in their code, since config.json cannot hold them or does not."""
    from timm.layers import SwiGLUPacked

    arguments: dict[str, Any] = {"init_values": 1e-5} if "blocks.0.ls1.gamma" in weights else {}
    into, out = (weights.get(f"blocks.0.mlp.{name}.weight") for name in ("fc1", "fc2"))
    if "cls_token" in weights and into is not None and out is not None and into.shape[0] == 2 * out.shape[1]:
        arguments |= {"mlp_layer": SwiGLUPacked, "act_layer": torch.nn.SiLU}
    return arguments


def _of_transformers(folder: Path, card: Known | None) -> Backbone:
    from transformers import AutoImageProcessor, AutoModel
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()
    _require_no_other_weights(folder)
    safely = {"trust_remote_code": False, "local_files_only": True}
    whole, found = AutoModel.from_pretrained(folder, use_safetensors=True, output_loading_info=True, **safely)
    _require_all([key for key in found["missing_keys"] if "pooler" not in key])  # a pooler is not used here
    model = getattr(whole, "vision_model", whole)
    has_class_token = any(name.endswith(("cls_token", "class_embedding")) for name, _ in model.named_parameters())
    registers = getattr(model.config, "num_register_tokens", 0)

    def parts(pixels: torch.Tensor, with_registers: bool) -> dict[str, torch.Tensor]:
        states = model(pixel_values=pixels).last_hidden_state
        if not has_class_token:  # a convolutional network gives maps
            return {"mean": states.mean(dim=(2, 3) if states.ndim == 4 else 1)}
        return {"class": states[:, 0], "mean": states[:, 1 if with_registers else 1 + registers :].mean(dim=1)}

    has_processor = (folder / "preprocessor_config.json").is_file()
    processor = AutoImageProcessor.from_pretrained(folder, **safely) if has_processor else None
    if card and card.normalisation:
        return Backbone(model, parts, card.tokens, card.input_px, card.normalisation, processor)
    if processor is None:
        raise ValueError("it has no preprocessor_config.json. Give a vision model with its image processor")
    stated = processor.to_dict()
    side = side_of(stated.get("do_center_crop") and stated.get("crop_size")) or side_of(stated.get("size"))
    scaling = (stated["image_mean"], stated["image_std"]) if stated.get("do_normalize") else ((0, 0, 0), (1, 1, 1))
    return Backbone(model, parts, card.tokens if card else "class", side or USUAL_INPUT_PX, scaling, processor)


def side_of(size: Any) -> int | None:
    """Of an image processor's `size`."""
    return size and (size.get("shortest_edge") or size.get("height"))


def _require_all(missing: list[str]) -> None:
    """Both libraries would leave them random."""
    if missing:
        raise ValueError(f"its file lacks {len(missing)} weights, such as {min(missing)}")


def _require_no_other_weights(folder: Path) -> None:
    """Even with `use_safetensors`, transformers opens whichever file the settings or the index of shards name."""
    named = [json.loads((folder / "config.json").read_bytes()).get("transformers_weights", "model.safetensors")]
    for index in folder.glob("model.safetensors.index.json"):
        named += json.loads(index.read_bytes())["weight_map"].values()
    for name in named:
        if not re.fullmatch(r"model[\w.-]*\.safetensors(\.index\.json)?", name):
            raise ValueError(f"it keeps weights in {name}, and only model*.safetensors is read")
