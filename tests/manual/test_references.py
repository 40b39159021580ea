"""Checks that the manual refers only to things that exist, and that it leaves nothing out."""

import re

import pytest

from api_schemas.options import FamilyName
from api_schemas.specs import SPEC_TYPES
from service.settings import Settings
from tests.manual.pages import BLOCK, PAGES, README
from tests.support.checkout import ROOT


def prose_of(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors_of(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "CHANGELOG.md", ROOT / "benchmarks" / "results.md"],
    ids=lambda page: page.stem,
)
def test_links_lead_to_files_and_headings_that_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_source_files_that_the_manual_names_exist():
    pattern = r"`((?:api_schemas|client|service|solvers|tests)/[\w./]+)`"
    paths = {path for page in PAGES for path in re.findall(pattern, prose_of(page))}
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    unlisted = [page for page in PAGES if f"(docs/{page.name})" not in prose_of(README)]
    assert unlisted == [README]


def test_the_manual_names_every_setting_and_no_other():
    named = {name for page in PAGES for name in re.findall(r"RIATA_([A-Z]\w+)", prose_of(page))}
    assert named - {"URL", "API_KEY"} == {name.upper() for name in Settings.model_fields}


def test_the_advice_on_choosing_covers_every_type_and_family():
    advice = prose_of(ROOT / "docs" / "choosing.md")
    assert [name for name in (*SPEC_TYPES, *FamilyName.__args__) if f"`{name}`" not in advice] == []
