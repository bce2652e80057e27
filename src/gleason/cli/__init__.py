"""The command line. Nothing heavy is imported until a command runs."""

import gc
import os
import sys

from cyclopts import CycloptsError

from gleason.cli import cohort_commands, map_command, model_commands, reproduce_command  # noqa: F401 (they register)
from gleason.cli.commands import app
from gleason.core.errors import InputError
from gleason.run.options import RARE_COLLECTIONS

BAD_INPUT, WRONG_USAGE, INTERRUPTED = 1, 2, 130


def run(words: list[str] | None = None) -> int:
    """The exit status of a command."""
    try:
        return app(words, exit_on_error=False, result_action="return_value") or 0
    except CycloptsError:
        return WRONG_USAGE
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from the features already cached.", file=sys.stderr)
        return INTERRUPTED


def main() -> None:
    gc.set_threshold(RARE_COLLECTIONS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # all fitting is on one thread, and idle ones spin as it loads
    status = run()
    gc.freeze()  # a last collection of all that was imported would only delay the exit
    sys.exit(status)
