"""Time gleason beside its peers and print the table of docs/speed.md: `python benchmarks/run.py [AREA ...]`.

An area is a file `speed_<area>.py` beside this one, whose `rows()` yields `timing.Row`s.
"""

import os
import sys
from importlib import import_module
from pathlib import Path

from timing import ONE_THREAD, as_markdown

if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    areas = [path.stem.removeprefix("speed_") for path in sorted(Path(__file__).parent.glob("speed_*.py"))]
    for area in sys.argv[1:] or areas:
        print(f"### {area}\n\n{as_markdown(list(import_module(f'speed_{area}').rows()))}\n", flush=True)
