"""A vision model on its device, which turns square windows into vectors."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from gleason.core.errors import InputError
from gleason.histology.features.encoder.backbones import USUAL_INPUT_PX, load_backbone, side_of
from gleason.histology.features.encoder.known import Known
from gleason.histology.phantoms import draw_tile

MAX_HALF_ERROR = 0.01  # of an embedding, as a share of the distance between two unlike tiles'


class Network:
    def __init__(self, folder: Path, card: Known | None) -> None:
        self.backbone = load_backbone(folder, card)
        self.backbone.model.float().eval()
        self.device, self.half, self._turn = torch.device("cpu"), False, threading.Lock()
        processor, side = self.backbone.processor, self.backbone.input_px
        self.processor_px = processor and (side_of(processor.to_dict().get("size")) or USUAL_INPUT_PX)
        blank = np.full((side, side, 3), 255, np.uint8)
        self.widths = {part: values.shape[1] for part, values in self.embed([blank]).items()}

    def move_to(self, name: str | None) -> None:
        """Without a name, to a GPU where there is one. A GPU works in half precision if that keeps the answers."""
        best = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        try:
            device = torch.zeros(1, device=name or best).device
        except (RuntimeError, AssertionError, ImportError) as error:
            cause = str(error).splitlines()[0][:120].rstrip(".")
            raise InputError(f"--device {name} cannot be used: {cause}. Give cpu, cuda, cuda:1 or mps.") from None
        if device != self.device:
            self.backbone.model.to(device)
            self.device = device
            self.half = device.type != "cpu" and self.half_error() <= MAX_HALF_ERROR

    def half_error(self) -> float:
        """See `MAX_HALF_ERROR`. It is measured on phantoms, and is NaN where half precision overflows."""
        pixels = self._whole([draw_tile(label, side_px=self.backbone.input_px) for label in ("benign", "G4")])
        full, half = (np.hstack(list(self._forward(pixels, False, each).values())) for each in (False, True))
        return float(np.linalg.norm(half - full, axis=1).max() / np.linalg.norm(full[0] - full[1]))

    def embed(self, windows: Sequence[np.ndarray], crop: bool = False) -> dict[str, np.ndarray]:
        """See `Backbone.parts`; a row a window. With `crop`, the model's own processor prepares them."""
        if crop:
            images = [Image.fromarray(window) for window in windows]
            pixels = self.backbone.processor(images, return_tensors="pt")["pixel_values"]
        else:
            pixels = self._whole(windows)
        with nullcontext() if self.device.type == "cpu" else self._turn:  # a GPU has the memory for one batch
            found = self._forward(pixels, crop, self.half)
            overflowed = self.half and not all(np.isfinite(values).all() for values in found.values())
            return self._forward(pixels, crop, False) if overflowed else found

    def _whole(self, windows: Sequence[np.ndarray]) -> torch.Tensor:
        mean, spread = (255 * torch.tensor(each, device=self.device) for each in self.backbone.normalisation)
        return ((torch.from_numpy(np.stack(windows)).to(self.device) - mean) / spread).permute(0, 3, 1, 2)

    def _forward(self, pixels: torch.Tensor, with_registers: bool, half: bool) -> dict[str, np.ndarray]:
        with torch.inference_mode(), torch.autocast(self.device.type, torch.float16) if half else nullcontext():
            parts = self.backbone.parts(pixels.to(self.device), with_registers)
            return {part: values.float().cpu().numpy() for part, values in parts.items()}
