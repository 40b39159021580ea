"""A column's name is drawn as it is written, in any script."""

import base64
import io
import re
from xml.etree import ElementTree

import httpx
import pytest
from fontTools.ttLib import TTFont

from api_schemas.plots import Axis, Panel, Plot, Series
from service.reports.drawing import draw_picture
from service.reports.wording import display_width, figure, percent, shortened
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


def test_an_svg_carries_the_chinese_glyphs_that_it_uses() -> None:
    [encoded] = re.findall(rb"base64,([^)]+)\)", drawn("面积 area", "svg"))
    font = TTFont(io.BytesIO(base64.b64decode(encoded)))
    assert set(font.getBestCmap()) == set(map(ord, "面积"))
    assert b"font-face" not in drawn("area", "svg")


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
