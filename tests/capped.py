"""Calls that run under a cap on memory and time."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import resource, sys, gleason
resource.setrlimit(resource.RLIMIT_AS, (1_500_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sys.argv[1]),) * 2)
for call in sys.argv[2:]:
    try:
        print(eval(call))
    except gleason.InputError as error:
        print(error)
"""


def capped(calls, folder, seconds):
    """The value or the message of each call, all within 1.5 GB of address space and `seconds` of CPU time."""
    if sys.platform != "linux":
        pytest.skip("caps the address space")
    words, environment = (
        [sys.executable, "-c", SCRIPT, str(seconds), *calls],
        os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    return subprocess.check_output(words, cwd=folder, env=environment, text=True).splitlines()
