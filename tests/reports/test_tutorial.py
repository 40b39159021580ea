"""The tutorial, run as its reader would run it."""

import doctest
from pathlib import Path

import pytest

from tests.support.checkout import ROOT
from tests.support.server import Server


def test_the_tutorial_prints_what_it_shows(
    server: Server, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RIATA_URL", server.url)
    page = str(ROOT / "docs" / "tutorial.md")
    outcome = doctest.testfile(page, module_relative=False, encoding="utf-8")
    assert outcome.attempted > 0
    assert outcome.failed == 0
    for picture in (ROOT / "docs" / "pictures").iterdir():
        assert (tmp_path / picture.name).read_text("utf-8").endswith("</svg>")
