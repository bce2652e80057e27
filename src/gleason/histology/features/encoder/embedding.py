"""A pretrained vision model's embedding as a feature group. It needs the `encoder` extra."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from itertools import islice, product
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from PIL import Image
from pydantic import Field, PrivateAttr

from gleason.core.errors import InputError
from gleason.histology.features.encoder.files import digest_of, find_model
from gleason.histology.features.encoder.known import KNOWN, Known, Tokens, known
from gleason.histology.features.encoder.serving import serve
from gleason.histology.features.group import FeatureGroup, Tile
from gleason.run.options import RunOptions

if TYPE_CHECKING:
    from gleason.histology.features.encoder.network import Network

MOST_SHRUNK = 1.15  # so that a tile of 256 pixels is one window of 224


@dataclass(frozen=True)
class _Use:
    """All that it takes to embed a tile, without PyTorch where `embed` is served."""

    embed: Callable[[Sequence[np.ndarray], bool], dict[str, np.ndarray]]
    widths: dict[str, int]  # of the parts that are wanted
    window_px: int
    input_px: int
    crop: bool


class Encoder(FeatureGroup):
    """The embedding averaged over windows that cover the tile, so that a large tile is seen at the same scale."""

    model: str = Field("facebook/dinov2-small", min_length=1)  # a known name, one on the Hugging Face Hub, or a folder
    revision: str | None = None
    digest: str | None = Field(None, pattern="^[0-9a-f]{64}$")  # of the model's files; filled in on first use
    tokens: Tokens | None = None  # by default, the model's own pooling
    window_px: int | None = Field(None, ge=32, le=2048)  # by default, the size that the model takes
    crop: bool = True  # as format 1 did, which also took register tokens for patches; turned off on first use
    batch: int = Field(32, ge=1, le=1024)

    _served: _Use | None = PrivateAttr(None)
    _device: str | None = PrivateAttr(None)

    def names(self) -> Sequence[str]:
        widths = self._use(self._network()).widths
        return [f"{part}_{number:04}" for part, width in widths.items() for number in range(width)]

    def measure(self, tile: Tile) -> np.ndarray:
        return self.measure_all([tile])[0]

    def measure_all(self, tiles: Sequence[Tile]) -> Sequence[np.ndarray]:
        use = self._served or self._use(self._on(self._device))
        cut = (
            windows(t.rgb, use.window_px) if use.crop else covering(t.rgb, use.window_px, use.input_px) for t in tiles
        )
        waiting = ((owner, window) for owner, own in enumerate(cut) for window in own)
        vectors: list[list[np.ndarray]] = [[] for _ in tiles]
        while batch := list(islice(waiting, self.batch)):
            embedded = use.embed([window for _, window in batch], use.crop)
            for (owner, _), vector in zip(batch, np.hstack([embedded[part] for part in use.widths]), strict=True):
                vectors[owner].append(vector)
        return [np.mean(each, axis=0, dtype=float) for each in vectors]

    def pinned(self) -> dict[str, Any]:
        folder, pins = self._folder(), {} if self.digest or "crop" in self.model_fields_set else {"crop": False}
        if not Path(self.model).expanduser().is_dir():
            return {} if self.digest else pins | {"revision": folder.name, "digest": digest_of(folder)}
        return pins | {"model": folder.resolve().name, "digest": digest_of(folder)}

    def own_scale(self) -> dict[str, Any]:
        return {"mpp": card.mpp, "tile_px": card.input_px} if (card := known(self.model)) else {}

    @contextmanager
    def running(self, options: RunOptions) -> Iterator[Self]:
        group = self.model_copy()
        if options.scheduler:  # each of a cluster's workers loads its own
            group._device = options.device
            yield group
            return
        import torch

        use, threads = self._use(self._on(options.device)), torch.get_num_threads()

        def embed(batch: Sequence[np.ndarray], crop: bool) -> dict[str, np.ndarray]:
            torch.set_num_threads(1)  # so that no value depends on the number of workers
            return use.embed(batch, crop)

        try:
            with serve(embed) as served:
                group._served = replace(use, embed=served)
                yield group
        finally:
            torch.set_num_threads(threads)

    def _use(self, network: "Network") -> _Use:
        """A model without a class token has its mean alone."""
        tokens, side = self.tokens or network.backbone.tokens, network.backbone.input_px
        widths = {part: width for part, width in network.widths.items() if tokens in (part, "both")} or network.widths
        crop = self.crop and bool(network.processor_px)
        return _Use(network.embed, widths, self.window_px or (network.processor_px if crop else side), side, crop)

    def _folder(self) -> Path:
        if not all(map(find_spec, ("torch", "transformers", "timm"))):
            raise InputError(
                "the feature group `encoder` needs PyTorch, transformers and timm. "
                "Install them with `pip install '.[encoder]'` in gleason's folder, or use `uv run --extra encoder`."
            )
        card = KNOWN.get(self.model.casefold())
        return find_model(self.model, card.hub_name if card else self.model, self.revision, self.digest)

    def _on(self, device: str | None) -> "Network":
        (network := self._network()).move_to(device)
        return network

    def _network(self) -> "Network":
        folder = self._folder()
        try:
            return _load(folder.resolve(), digest_of(folder), known(self.model))
        except Exception as error:  # the libraries raise many kinds of error on a model that they cannot build
            cause = "it needs its own code, which is never run" if "trust_remote_code" in str(error) else str(error)
            raise InputError(f"the encoder '{self.model}' cannot be used: {' '.join(cause.split())[:300]}") from error


@lru_cache(maxsize=2)
def _load(folder: Path, _digest: str, card: Known | None) -> "Network":
    from gleason.histology.features.encoder.network import Network

    return Network(folder, card)


def covering(rgb: np.ndarray, side: int, input_px: int) -> Iterator[np.ndarray]:
    """Windows of about `side` that leave out no pixel, each resized to `input_px`."""
    rgb = _at_least(rgb, side)
    for rows, columns in product(*(_spans(size, side) for size in rgb.shape[:2])):
        yield np.asarray(Image.fromarray(rgb[rows, columns]).resize((input_px, input_px), Image.Resampling.BICUBIC))


def _spans(size: int, side: int) -> list[slice]:
    count = ceil(size / side / MOST_SHRUNK)
    length = max(ceil(size / count), side)
    return [slice(start, start + length) for start in np.linspace(0, size - length, count).round().astype(int)]


def windows(rgb: np.ndarray, side: int) -> Iterator[np.ndarray]:
    """About as many evenly spread squares as fit."""
    rgb = _at_least(rgb, side)
    for top, left in product(*(_starts(size, side) for size in rgb.shape[:2])):
        yield rgb[top : top + side, left : left + side]


def _at_least(rgb: np.ndarray, side: int) -> np.ndarray:
    """A smaller image is mirrored at its edges."""
    lacking = [max(side - size, 0) for size in rgb.shape[:2]]
    return np.pad(rgb, [*((each // 2, each - each // 2) for each in lacking), (0, 0)], "symmetric")


def _starts(size: int, side: int) -> np.ndarray:
    count = round(size / side)
    return ((np.arange(count) + 0.5) * size / count - side / 2).clip(0, size - side).astype(int)
