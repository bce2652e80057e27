import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(tmp_path, source):
    clean = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "PYTHONPATH")}

    def run(*words):
        return subprocess.run(words, cwd=tmp_path, env=clean, check=True, stdout=subprocess.PIPE, text=True).stdout

    if source == "wheel":
        run("uv", "build", "--wheel", "--out-dir", ".", ROOT)
    else:  # a repository of its own, since the checkout may be shallow or have changes
        shutil.copytree(ROOT, tmp_path / "repository", ignore=shutil.ignore_patterns(".git", ".venv", ".peers"))
        for words in (["init"], ["add", "."], ["commit", "--message", "Copy"]):
            run("git", "-C", "repository", "-c", "user.name=test", "-c", "user.email=test@example.org", *words)
    run("uv", "venv")
    run("uv", "pip", "install", next(tmp_path.glob("*.whl"), f"git+{tmp_path.as_uri()}/repository"))
    said = run(tmp_path / ".venv/bin/gleason", "demo")
    reports = [tmp_path / line.removeprefix("Report: ") for line in said.splitlines()[-2:]]
    assert all("grades better than chance" in report.read_text() for report in reports)
