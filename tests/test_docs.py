"""The manual's examples run, and its links and commands exist."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from gleason.cli.commands import app

ROOT = Path(__file__).parent.parent
PAGES = {str(page.relative_to(ROOT)): page for page in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]}


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.M | re.S)
    return [text for kind, text in fenced if re.fullmatch(language, kind)]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, demo_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo_folder, tmp_path / "demo"))
    exec("\n".join(blocks(page, "python")), {"__name__": "example"})


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse(page):
    for line in "".join(blocks(page, "|sh|bash|shell")).replace("\\\n", " ").splitlines():
        if found := re.match(r"(?:uv run )?gleason ([^>|&]*)", line):
            app.parse_args(shlex.split(found[1], comments=True), exit_on_error=False)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")):
        linked = PAGES[page].parent / target if target else PAGES[page]
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], anchor
