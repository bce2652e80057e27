"""`extract` with the toy modality, as a process to interrupt: toy_run.py MANIFEST OUT LOG CACHE [LARGEST FILE]."""

import resource
import sys

from toy_modality import Toy

import gleason.features.extractor
from gleason.cli import run

if __name__ == "__main__":
    manifest, out, log, cache, *largest_bytes = sys.argv[1:]
    gleason.features.extractor.modality_of = lambda *_: Toy(log, pause_s=0.02)
    gleason.features.extractor.in_full = lambda recipe: recipe
    for limit in map(int, largest_bytes):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    sys.exit(run(["extract", manifest, "--out", out, "--cache", cache, "--jobs", "1", "--quiet"]))
