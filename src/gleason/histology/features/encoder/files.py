"""Finding a vision model's files, in a folder or on the Hugging Face Hub, and telling one model from another."""

import json
import os
import re
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from gleason.core.digests import content_digest, last_change, make_key
from gleason.core.errors import InputError
from gleason.run.cache import cache_at
from gleason.run.outputs import atomic

SETTINGS_FILES = ("config.json", "preprocessor_config.json")
PICKLED = "pytorch_model.bin"  # all that some timm models have; PyTorch's `weights_only` reads it without running code
# Nothing else is downloaded or read.
PATTERNS = (*SETTINGS_FILES, "model*.safetensors", "model.safetensors.index.json")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def find_model(model: str, hub_name: str, revision: str | None, digest: str | None) -> Path:
    """The folder that holds the model. Given a `digest`, it must be that very model."""
    on_disk = [folder for folder in (Path(model).expanduser(), *_remembered(digest)) if folder.is_dir()]
    for folder in on_disk or [_from_hub(hub_name, revision)]:
        if digest in (None, digest_of(folder)):
            if on_disk:
                _remember(_complete(folder, model))
            return folder
    raise InputError(
        f"the encoder '{model}' is not the one that these features were made with: its files have changed. "
        "Restore them, or extract and train again."
    )


def is_timm(folder: Path) -> bool:
    try:
        return "architecture" in json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def digest_of(folder: Path) -> str:
    patterns = PATTERNS if any(folder.glob("model*.safetensors")) else (*PATTERNS, PICKLED)
    files = tuple(sorted(file for pattern in patterns for file in folder.glob(pattern)))
    return _digest(files, str([last_change(file) for file in files]))


@lru_cache(maxsize=8)
def _digest(files: tuple[Path, ...], _changed: str) -> str:
    return make_key([(file.name, content_digest(file)) for file in files])


def _remember(folder: Path) -> None:
    """Note on this computer where a model lies, so that neither a table nor a model file has to hold its path."""
    digest, place = digest_of(folder), folder.resolve()
    if place not in _remembered(digest):
        with atomic(_note(digest)) as note:
            note.write_bytes(bytes(place))


def _note(digest: str) -> Path:
    return cache_at(None).folder / "encoders" / digest


def _remembered(digest: str | None) -> list[Path]:
    return [Path(os.fsdecode(_note(digest).read_bytes()))] if digest and _note(digest).is_file() else []


def _from_hub(model: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import GatedRepoError

    if not _HUB_NAME.fullmatch(model):
        raise InputError(
            f"the encoder '{model}' is no folder, and no name on the Hugging Face Hub such as facebook/dinov2-small. "
            "If a trained model asks for it, put that folder in the working directory."
        )
    fetch = partial(snapshot_download, model, revision=revision, allow_patterns=list(PATTERNS))
    with suppress(OSError, InputError):
        return _complete(Path(fetch(local_files_only=True)), model)
    try:
        if is_timm(folder := Path(fetch())) and not any(folder.glob("model*.safetensors")):
            fetch(revision=folder.name, allow_patterns=[PICKLED])
        return _complete(folder, model)
    except InputError:
        raise
    except GatedRepoError as error:
        raise InputError(f"the encoder '{model}' is gated. {_access(model)}") from error
    except Exception as error:  # the client passes on its HTTP library's errors
        raise InputError(
            f"the encoder '{model}' is no folder, and cannot be fetched from the Hugging Face Hub "
            f"({type(error).__name__}). Check its name and the network. If it is gated: {_access(model)}"
        ) from error


def _access(model: str) -> str:
    return f"Ask for access at https://huggingface.co/{model}, and once it is granted, run `hf auth login`."


def _complete(folder: Path, model: str) -> Path:
    if not any(folder.glob("model*.safetensors")) and not (is_timm(folder) and (folder / PICKLED).is_file()):
        raise InputError(
            f"the encoder '{model}' has no model.safetensors. Pickled weights (.bin, .pt) can run code, so they are "
            "not read: convert them with transformers' `save_pretrained`."
        )
    if not (folder / "config.json").is_file():
        raise InputError(f"the encoder '{model}' has no config.json. Give the folder of a timm or transformers model.")
    return folder
