"""A pretrained vision model's embedding as a feature group. It needs the `encoder` extra."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib.util import find_spec
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from gleason.core.errors import InputError
from gleason.histology.features.encoder.files import digest_of, find_model
from gleason.histology.features.group import FeatureGroup, Tile

if TYPE_CHECKING:
    from gleason.histology.features.encoder.network import Network


class Encoder(FeatureGroup):
    """The embedding averaged over windows that cover the tile, so that a large tile is seen at the same scale."""

    model: str = Field("facebook/dinov2-small", min_length=1)  # a name on the Hugging Face Hub, or a folder
    revision: str | None = None
    digest: str | None = Field(None, pattern="^[0-9a-f]{64}$")  # of the model's files; filled in on first use
    tokens: Literal["class", "mean", "both"] = "class"
    window_px: int | None = Field(None, ge=32, le=2048)  # by default, the size that the model's processor asks for
    batch: int = Field(8, ge=1, le=1024)

    def names(self) -> Sequence[str]:
        network = self._network()
        return [f"{part}_{number:04}" for part in self._parts(network) for number in range(network.widths[part])]

    def measure(self, tile: Tile) -> np.ndarray:
        return self.measure_all([tile])[0]

    def measure_all(self, tiles: Sequence[Tile]) -> Sequence[np.ndarray]:
        network = self._network()
        side, parts = self.window_px or network.window_px, self._parts(network)
        waiting = ((owner, window) for owner, tile in enumerate(tiles) for window in windows(tile.rgb, side))
        vectors: list[list[np.ndarray]] = [[] for _ in tiles]
        while batch := list(islice(waiting, self.batch)):
            embedded = network.embed([window for _, window in batch])
            for (owner, _), vector in zip(batch, np.hstack([embedded[part] for part in parts]), strict=True):
                vectors[owner].append(vector)
        return [np.mean(each, axis=0, dtype=float) for each in vectors]

    def pinned(self) -> dict[str, Any]:
        folder = self._folder()
        if not Path(self.model).expanduser().is_dir():
            return {} if self.digest else {"revision": folder.name, "digest": digest_of(folder)}
        return {"model": folder.resolve().name, "digest": digest_of(folder)}

    def _parts(self, network: "Network") -> list[str]:
        """A model without a class token has its mean alone."""
        return [part for part in network.widths if self.tokens in (part, "both")] or ["mean"]

    def _folder(self) -> Path:
        if not all(map(find_spec, ("torch", "transformers"))):
            raise InputError(
                "the feature group `encoder` needs PyTorch and transformers. "
                "Install them with `pip install '.[encoder]'` in gleason's folder, or use `uv run --extra encoder`."
            )
        return find_model(self.model, self.revision, self.digest)

    def _network(self) -> "Network":
        folder = self._folder()
        try:
            return _load(folder.resolve(), digest_of(folder))
        except Exception as error:  # transformers raises many kinds of error on a model that it cannot build
            cause = "it needs its own code, which is never run" if "trust_remote_code" in str(error) else str(error)
            raise InputError(f"the encoder '{self.model}' cannot be used: {' '.join(cause.split())[:300]}") from error


@lru_cache(maxsize=2)
def _load(folder: Path, _digest: str) -> "Network":
    from gleason.histology.features.encoder.network import Network

    return Network(folder)


def windows(rgb: np.ndarray, side: int) -> Iterator[np.ndarray]:
    """About as many evenly spread squares as fit. An image smaller than one is mirrored at its edges."""
    lacking = [max(side - size, 0) for size in rgb.shape[:2]]
    rgb = np.pad(rgb, [*((each // 2, each - each // 2) for each in lacking), (0, 0)], "symmetric")
    for top, left in product(*(_starts(size, side) for size in rgb.shape[:2])):
        yield rgb[top : top + side, left : left + side]


def _starts(size: int, side: int) -> np.ndarray:
    count = round(size / side)
    return ((np.arange(count) + 0.5) * size / count - side / 2).clip(0, size - side).astype(int)
