"""A Hugging Face vision model that turns square windows into vectors. Only this module imports PyTorch."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel
from transformers.utils import logging

USUAL_WINDOW_PX = 224


class Network:
    def __init__(self, folder: Path) -> None:
        logging.disable_progress_bar()
        logging.set_verbosity_error()
        _require_no_other_weights(folder)
        safely = {"trust_remote_code": False, "local_files_only": True}
        model, found = AutoModel.from_pretrained(folder, use_safetensors=True, output_loading_info=True, **safely)
        # transformers fills in missing weights at random. A pooler is often missing, and is not used here.
        if missing := sorted(key for key in found["missing_keys"] if "pooler" not in key):
            raise ValueError(f"its file lacks {len(missing)} weights, such as {missing[0]}")
        self.processor = AutoImageProcessor.from_pretrained(folder, **safely)
        self.device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        self.model = getattr(model, "vision_model", model).float().eval().to(self.device)
        names = [name for name, _ in self.model.named_parameters()]
        self.has_class_token = any(name.endswith(("cls_token", "class_embedding")) for name in names)
        size = self.processor.to_dict().get("size") or {}
        self.window_px: int = size.get("shortest_edge") or size.get("height") or USUAL_WINDOW_PX
        blank = np.full((self.window_px, self.window_px, 3), 255, np.uint8)
        self.widths = {part: values.shape[1] for part, values in self.embed([blank]).items()}

    def embed(self, windows: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """Of the last layer: the `class` token, where there is one, and the `mean` of the others. A row a window."""
        pixels = self.processor([Image.fromarray(window) for window in windows], return_tensors="pt")["pixel_values"]
        with torch.inference_mode():
            states = self.model(pixel_values=pixels.to(self.device)).last_hidden_state
            if states.ndim == 4:  # a convolutional network's maps
                parts = {"mean": states.mean(dim=(2, 3))}
            elif self.has_class_token:
                parts = {"class": states[:, 0], "mean": states[:, 1:].mean(dim=1)}
            else:
                parts = {"mean": states.mean(dim=1)}
            return {part: values.cpu().numpy() for part, values in parts.items()}


def _require_no_other_weights(folder: Path) -> None:
    """Even with `use_safetensors`, transformers opens whichever file the settings or the index of shards name."""
    named = [json.loads((folder / "config.json").read_bytes()).get("transformers_weights", "model.safetensors")]
    for index in folder.glob("model.safetensors.index.json"):
        named += json.loads(index.read_bytes())["weight_map"].values()
    for name in named:
        if not re.fullmatch(r"model[\w.-]*\.safetensors(\.index\.json)?", name):
            raise ValueError(f"it keeps weights in {name}, and only model*.safetensors is read")
