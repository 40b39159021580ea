"""A column's name is drawn as it is written, in any script."""

import os
from xml.etree import ElementTree

import httpx
import pytest
from matplotlib.font_manager import findSystemFonts

from api_schemas.plots import Axis, Panel, Plot, Series
from service.analysis.plots.drawing import draw_picture
from service.analysis.plots.fonts import families_for
from service.wording import display_width, figure, percent, shortened
from tests.reports.samples import AWKWARD_NAMES, awkward, get_plot
from tests.support.calls import train


def drawn(name: str, format: str) -> bytes:
    series = [Series(name=name, x=[0, 1], y=[0, 1])]
    panel = Panel(title="", x=Axis(label=""), y=Axis(label=""), series=series)
    plot = Plot(caption="", notes=[], panels=[panel])
    return draw_picture(plot.model_dump_json(), format)


@pytest.mark.parametrize("plot", ["coef-path", "coefficients"])
def test_names_stay_text_in_legends_and_on_axes(client: httpx.Client, plot: str) -> None:
    root = ElementTree.fromstring(get_plot(client, train(client, awkward()), plot).content)
    assert set(AWKWARD_NAMES) <= {text.text for text in root.findall(".//{*}text")}
    assert not root.findall(".//{*}script")


def test_control_characters_leave_the_svg_well_formed() -> None:
    assert "a b c" in ElementTree.fromstring(drawn("a\x00b\x0bc", "svg")).itertext()


@pytest.mark.parametrize("pair", ["面积", "ひら", "면적", "\U0010fff0\U0010fff1"], ids=ascii)
def test_no_character_becomes_a_box_in_a_png(pair: str) -> None:
    """A missing glyph is drawn alike for all the characters of a script."""
    assert drawn(pair[0], "png") != drawn(pair[1], "png")


def test_the_system_s_fonts_draw_chinese_japanese_and_korean() -> None:
    if not any("CJK" in path for path in findSystemFonts()) and not os.environ.get("CI"):
        pytest.skip("Debian's fonts-noto-cjk is not installed.")
    assert families_for("area 面积ひら면적\U0010fff0") == (
        ["DejaVu Sans", "Noto Sans CJK SC"],
        {"\U0010fff0"},
    )


def test_an_svg_leaves_its_text_to_the_viewer() -> None:
    picture = drawn("面积 area", "svg")
    assert "面积 area" in ElementTree.fromstring(picture).itertext()
    assert b"font-face" not in picture


@pytest.mark.parametrize("letter", "a面")
def test_a_long_name_keeps_both_its_ends(letter: str) -> None:
    short = shortened(f"first{letter * 500}last", 32)
    assert (short[:5], short[-4:]) == ("first", "last")
    assert display_width(short) <= 32


def test_rounding_never_claims_perfection() -> None:
    assert [percent(share) for share in (0.5, 0.996, 0.99999, 1)] == [
        "50%",
        "99.6%",
        "over 99.9%",
        "100%",
    ]
    assert [figure(value) for value in (1234.5, -0.01234, 2e-9, None)] == [
        "1,234",
        "−0.0123",
        "2e−9",
        "–",
    ]
