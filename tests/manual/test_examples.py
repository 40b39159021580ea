"""Runs the manual's commands as a reader would, and compares their output with what it shows."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.manual.pages import BLOCK, PAGES, README
from tests.support.checkout import ROOT
from tests.support.programs import require
from tests.support.server import Server

PROGRAMS = Path(sys.executable).parent
BENCHMARKS = ROOT / "docs" / "benchmarks.md"  # Its commands install other libraries and run long.
# A command goes on over indented lines, and the comment lines below it show its output.
COMMAND = re.compile(r"^(?P<command>[^#\s].*\n(?: .*\n)*)(?P<output>(?:#.*\n)*)", re.MULTILINE)


def shell(command):
    """Runs a command that must succeed, and prints its output."""
    curl = f'curl() {{ {require("curl")} --silent --noproxy "*" "$@"; }}'
    script = [require("bash"), "-eo", "pipefail", "-c", f"{curl}\n{command}"]
    done = subprocess.run(script, capture_output=True, encoding="utf-8", timeout=600)
    assert done.returncode == 0, done.stderr
    print(done.stdout)


def examples_in(text):
    """The `pycon` and `sh` blocks, in order, as examples for doctest."""
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start("code"))
        if block["language"] == "pycon":
            for example in doctest.DocTestParser().get_examples(block["code"]):
                example.lineno += line
                yield example
        elif block["language"] == "sh":
            for command, output in COMMAND.findall(block["code"]):
                shown = re.sub(r"^# ?", "", output, flags=re.MULTILINE)
                if not shown:  # Nothing else would notice an HTTP error.
                    command = re.sub(r"^curl ", "curl --fail --show-error ", command)
                yield doctest.Example(f"shell({command!r})", shown or "...", lineno=line)


def run(page, server):
    address = server.url.removeprefix("http://")
    text = re.sub(r"(127\.0\.0\.1|localhost):8000", address, page.read_text("utf-8"))
    examples = list(examples_in(text))
    test = doctest.DocTest(examples, {"shell": shell}, page.name, str(page), 0, None)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.DocTestRunner(verbose=False, optionflags=flags).run(test)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A service in a folder like a fresh clone. It is not shared, since pages count versions."""
    folder = tmp_path_factory.mktemp("clone")
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / ".venv").symlink_to(PROGRAMS.parent)
    server = Server(folder, data_dir=folder / "riata-data").start(wait=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("RIATA_URL", server.url)
        patch.setenv("PATH", str(PROGRAMS), prepend=os.pathsep)
        try:
            yield server.wait_until_ready()
        finally:
            server.close()


@pytest.fixture(scope="module")
def readme_results(clone):
    """The README runs first, since the other pages use the model that it trains."""
    return run(README, clone)


def test_the_readme_reaches_the_prediction_that_it_shows(readme_results):
    assert readme_results.attempted > 0
    assert readme_results.failed == 0


@pytest.mark.usefixtures("readme_results")
@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if page not in (README, BENCHMARKS) and any(examples_in(page.read_text("utf-8")))
    ],
    ids=lambda page: page.stem,
)
def test_a_page_prints_what_it_shows(page, clone):
    assert run(page, clone).failed == 0
    for picture in re.findall(r"\]\(pictures/(.+?)\)", page.read_text("utf-8")):
        assert (clone.folder / picture).read_text("utf-8").endswith("</svg>")


@pytest.mark.parametrize(
    "block",
    [
        "```sh\nfalse | cat\n```",
        "```sh\necho 2\n# 3\n```",
        "```sh\ncurl http://127.0.0.1:8000/models/absent\n```",
        "```pycon\n>>> 1 + 1\n3\n```",
    ],
)
def test_a_wrong_example_fails(block, clone, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(block)
    assert run(page, clone).failed == 1
