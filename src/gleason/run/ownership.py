"""A run owns its outputs: it replaces only what an earlier run wrote and nobody has edited, and all of it or none.

    outputs = Outputs.folder(out, ["report.html", "figures/*.svg"], inputs)  # before any work
    with outputs as folder:  # hidden and empty; what is written there moves to `out` if the block ends well
        write_text(folder / "report.html", page)

A hidden record beside the files holds the digest of each.
"""

import glob
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, Self

from pydantic import TypeAdapter

from gleason.core.digests import file_digest
from gleason.core.errors import InputError
from gleason.core.public import at_home
from gleason.run import unrecorded
from gleason.run.progress import warn

RECORD = ".gleason-run"
REPLACED = ".gleason-replaced"  # a folder, for tables and maps that no record vouches for
Digests = dict[str, list[str]]  # by path within the folder; two digests for a file that is being replaced


class Outputs:
    """The files of one run, in the folder `place`. Made by `Outputs.folder` or `Outputs.files`."""

    def __init__(
        self, place: Path, record: str, names: Iterable[str], inputs: Iterable[Any], recognise: Callable[[], list[Path]]
    ) -> None:
        self.place, self._record = place, place / record
        self._inputs: set[Path] = set()
        self.protect(inputs)
        with self._explained():
            found = [] if self._record.exists() else recognise()
            self._unrecorded = {path.relative_to(place).as_posix(): [_digest(path)] for path in found}
        self._earlier = self._recorded()  # read once, since every slide asks; `_commit` reads it again
        self.expect(names)

    @classmethod
    def folder(cls, out: str | os.PathLike, names: Iterable[str], inputs: Iterable[Any] = ()) -> Self:
        """A run that fills the folder `out`. Whatever an earlier run left there, and this one does not write, goes."""
        place = at_home(out)
        return cls(place, RECORD, names, inputs, lambda: unrecorded.in_folder(place))

    @classmethod
    def files(cls, out: str | os.PathLike, *beside: str, inputs: Iterable[Any] = (), early: bool = True) -> Self:
        """A run that writes the file `out`, and files of the names `beside` it. Other runs may share their folder.

        Unless `early`, what is in the way is judged only at the end, when a file that is the same is no obstacle.
        """
        path = at_home(out)
        if os.path.isdir(path):  # noqa: PTH112
            raise InputError(f"cannot write {path}: it is a folder. Give --out a file's name.")
        short = path.name if len(os.fsencode(path.name)) < 200 else hashlib.sha256(os.fsencode(path.name)).hexdigest()
        names = map(glob.escape, [path.name, *beside] if early else [])

        def recognise() -> list[Path]:
            """A table's JSON file is no earlier output of the model that shares its stem."""
            return [each for each in unrecorded.beside(path) if each.name in (path.name, *beside)]

        return cls(path.parent, f".{short}{RECORD}", names, inputs, recognise)

    def protect(self, inputs: Iterable[Any]) -> None:
        """Never replace or remove these paths, even if an earlier run wrote them. Other values are passed over."""
        paths = [at_home(each) for each in inputs if isinstance(each, str | os.PathLike)]
        paths += [manifest for path in paths if os.path.isdir(path) for manifest in path.glob("[Mm]anifest.*")]  # noqa: PTH112
        self._inputs |= {path.resolve() for path in paths if os.path.isfile(path)}  # noqa: PTH113

    def expect(self, names: Iterable[str]) -> None:
        """Stop now if a file of the user's has one of these names, which may hold `*`, or if they cannot be written."""
        with self._explained():
            for name in names:
                folder = next(each for each in (self.place / name).absolute().parents if os.path.lexists(each))
                if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
                    raise InputError(f"cannot write {self.place / name}: {folder} is no folder that you may write to.")
                for found in glob.glob(name, root_dir=self.place):  # noqa: PTH207
                    self._require_ours(Path(found).as_posix(), self._earlier)

    def spare(self, name: str) -> str:
        """A name for a file that people correct in place: `name`, or if theirs is there, the next free one."""
        plain = PurePosixPath(name)
        names = (name if number == 1 else str(plain.with_suffix(f".{number}{plain.suffix}")) for number in count(1))
        free = next(each for each in names if not self._obstacle(each, self._earlier))
        if free != name:
            warn(f"{self.place / name} may hold your work, so it is kept. The new one is {Path(free).name}.")
        return free

    def __enter__(self) -> Path:
        self._work = self._record.with_name(f"{self._record.name}.{os.urandom(4).hex()}.part")
        self._made = [each for each in (self.place, *self.place.parents) if not os.path.lexists(each)]
        with self._explained():
            (self._work / "new").mkdir(parents=True)
            (self._work / "old").mkdir()
        return self._work / "new"

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        try:
            if error is None:
                with self._explained():
                    self._commit()
            elif isinstance(error, OSError):
                raise self._failure(error) from error
            elif isinstance(error, InputError):
                error.args = (str(error).replace(str(self._work / "new"), str(self.place)),)
        finally:
            shutil.rmtree(self._work, ignore_errors=True)
            _remove_empty(self._made)

    def _commit(self) -> None:
        new, old = self._work / "new", self._work / "old"
        if not old.is_dir():
            raise InputError(f"another run wrote to {self.place} meanwhile. Give each run its own --out.")
        for abandoned in set(self.place.glob(f"{glob.escape(self._record.name)}.*.part")) - {self._work}:
            shutil.rmtree(abandoned, ignore_errors=True)
        written = {
            file.relative_to(new).as_posix(): [_digest(file)] for file in sorted(new.rglob("*")) if file.is_file()
        }
        recorded = self._recorded()
        # A file that stays as it is loses nothing, whoever wrote it.
        coming = [name for name in written if _digest(self.place / name) not in written[name]]
        for name in coming:
            self._require_ours(name, recorded)
        stale = [name for name in recorded if name not in written and not self._obstacle(name, recorded)]
        going = [name for name in (*coming, *stale) if os.path.lexists(self.place / name)]
        doubtful = {name for name in going if name in self._unrecorded and not name.endswith((".html", ".json"))}
        backup = self.place / REPLACED / os.urandom(4).hex()

        # Until the last file has moved, the record knows both runs, so that even a kill leaves no file in the way.
        both = {name: recorded.get(name, []) + written.get(name, []) for name in (*going, *written)}
        for name, digests in (("both", both), ("written", written)):
            (self._work / name).write_text(json.dumps(digests, indent=0), encoding="utf-8")
        (self._work / "both").replace(self._record)
        moves = [(self.place / name, (backup if name in doubtful else old) / name) for name in going]
        _move_all([*moves, *((new / name, self.place / name) for name in coming)])
        (self._work / "written").replace(self._record)
        if all(unrecorded.is_model(self.place / name) for name in written):
            self._record.unlink()  # a model file speaks for itself
        _remove_empty(self.place / folder for name in stale for folder in Path(name).parents[:-1])
        if doubtful:
            warn(
                f"earlier tables or maps had no record to show that nobody edited them, so they were moved to {backup}"
            )

    def _recorded(self) -> Digests:
        try:
            digests = TypeAdapter(Digests).validate_python(json.loads(self._record.read_bytes()))
        except (OSError, ValueError, RecursionError):
            return self._unrecorded
        return {name: each for name, each in digests.items() if not Path(name).anchor and ".." not in Path(name).parts}

    def _obstacle(self, name: str, recorded: Digests) -> str:
        """Why the file of this name must stay; "" if there is none, or if nothing is lost with it."""
        path = self.place / name
        if not os.path.lexists(path):
            return ""
        if path.resolve() in self._inputs:
            return "is an input, and would be overwritten"
        if path.is_symlink() or not path.is_file():
            return "is a folder or a link, and is in the way"
        unedited = name in recorded and _digest(path) in recorded[name]
        if unedited or not path.stat().st_size or unrecorded.is_model(path):
            return ""
        if name in recorded:
            return "was edited since gleason wrote it, and would be overwritten"
        return "would be overwritten, and gleason has no record of writing it (release 0.1.0 kept none)"

    def _require_ours(self, name: str, recorded: Digests) -> None:
        if obstacle := self._obstacle(name, recorded):
            raise InputError(f"{self.place / name} {obstacle}. Move or delete it, or choose another --out.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._failure(error) from None

    def _failure(self, error: OSError) -> InputError:
        return InputError(f"cannot write to {self.place}: {error.strerror or error}.")


def _digest(path: Path) -> str:
    return file_digest(path) if path.is_file() else ""


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Every move, or after an error or Ctrl-C none."""
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            shutil.move(source, target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                shutil.move(target, source)
        raise


def _remove_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(set(folders), reverse=True):
        with suppress(OSError):
            folder.rmdir()
