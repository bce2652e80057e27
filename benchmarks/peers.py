"""Set up each peer in an environment of its own: `python benchmarks/peers.py [NAME ...]`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PEERS = Path(os.environ.get("GLEASON_PEERS", ROOT / ".peers"))

BUILD_TOOLS = ["numpy<2", "setuptools", "wheel"]
# name: (Python version, the arguments of each `pip install` in turn)
RECIPES = {
    "pyradiomics": (
        "3.11",
        [BUILD_TOOLS, ["--no-build-isolation", "pyradiomics==3.0.1", "scipy", "trimesh", "numpy<2"]],
    ),
    "pictologics": ("3.12", [["pictologics==0.9.0"]]),
    "chain": (
        "3.11",
        [
            [*BUILD_TOOLS, "opencv-python-headless<4.12", "alpha-transform"],
            ["--no-build-isolation", "pymeanshift"],
        ],
    ),
    "resnet": ("3.11", [["onnx", "onnxruntime"]]),
    "neuroharmonize": ("3.11", [["neuroHarmonize==2.5.2"]]),
    "dcurves": ("3.11", [["dcurves==1.1.7"]]),
    "encoder": (
        "3.11",
        [
            [
                "torch==2.14.1",
                "torchvision==0.29.1",
                "torchmil",
                "psutil",
                "pytest",
                "hypothesis",
                "-e",
                f"{ROOT}[encoder]",
            ]
        ],
    ),
}


def python_of(name: str) -> Path:
    """The interpreter of a peer's environment, which is built on first use."""
    version, installs = RECIPES[name]
    folder = PEERS / name
    python, finished = folder / "bin" / "python", folder / "finished"
    if not finished.exists():
        running = "{}.{}".format(*sys.version_info)
        base = sys.executable if running == version else shutil.which(f"python{version}")
        if base is None:
            sys.exit(f"{name} needs python{version} on the PATH.")
        subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
        for arguments in installs:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True)
        finished.touch()
    return python


if __name__ == "__main__":
    for peer in sys.argv[1:] or RECIPES:
        print(python_of(peer))
