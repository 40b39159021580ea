"""Draws a plot's data as an SVG or a PNG picture."""

import io
import textwrap
import warnings
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from api_schemas.plots import PictureFormat, Plot
from service.analysis.plots import fonts, panels
from service.wording import display_width, printable

_WIDTH, _LINE, _CHARACTERS_AN_INCH, _DOTS_AN_INCH = 5.4, 0.15, 16, 170
_SVG, _LINK = "{http://www.w3.org/2000/svg}", "{http://www.w3.org/1999/xlink}href"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a column may be named $x$
    "svg.fonttype": "none",
    "font.size": 10,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.09,
    "text.color": panels.INK,
    "axes.labelcolor": panels.INK,
    "axes.edgecolor": "#8c959f",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Searching for the title's place would measure every tick again.
    "axes.titlesize": 11,
    "grid.color": "#e8ebee",
    "xtick.color": "#57606a",
    "ytick.color": "#57606a",
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "legend.fontsize": 9,
    "legend.frameon": False,
}


def draw_picture(plot_json: str, format: PictureFormat) -> bytes:
    plot = Plot.model_validate_json(plot_json)
    if format == "png":
        return _render(plot, "png")
    root = svg_element(plot)
    root.set("xmlns", _SVG.strip("{}"))
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def svg_element(plot: Plot) -> ElementTree.Element:
    """The element can stand in a page beside others: it has unique ids, and no inline styles."""
    root = ElementTree.fromstring(_render(plot, "svg"))
    for element in root.iter():
        element.tag = element.tag.removeprefix(_SVG)
        for child in element.findall(f"{_SVG}style"):
            element.remove(child)
        for rule in filter(str.strip, element.attrib.pop("style", "").split(";")):
            element.set(*map(str.strip, rule.split(":", 1)))
        if link := element.attrib.pop(_LINK, None):
            element.set("href", link)
        element.attrib.pop("font-family", None)
        if element.tag == "g":
            element.attrib.pop("id", None)
    root.attrib |= {"font-family": fonts.CSS_FAMILIES, "stroke-linejoin": "round", "role": "img"}
    root.set("aria-label", printable(f"{plot.panels[0].title}. {plot.caption}"))
    return root


def _render(plot: Plot, format: PictureFormat) -> bytes:
    content = plot.model_dump_json()
    families, missing = fonts.families_for(printable("".join(set(content))) + "…−")
    # A browser may well have a glyph that this machine lacks. A PNG spells it out.
    spelt = {ord(each): f"[U+{ord(each):04X}]" for each in missing} if format == "png" else {}
    style: Any = _STYLE | {"font.family": families, "svg.hashsalt": content}
    file = io.BytesIO()
    with matplotlib.rc_context(style), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = _figure(plot, lambda text: printable(text).translate(spelt))
        unsigned = ("Creator", "Date", "Format", "Type") if format == "svg" else ("Software",)
        figure.savefig(file, format=format, dpi=_DOTS_AN_INCH, metadata=dict.fromkeys(unsigned))
    return file.getvalue()


def _figure(plot: Plot, clean: Callable[[str], str]) -> Figure:
    across = min(len(plot.panels), 2)
    heights = [
        max(map(panels.height_of, plot.panels[start : start + across]))
        for start in range(0, len(plot.panels), across)
    ]
    width, notes = _WIDTH * across, clean(" ".join(plot.notes))
    columns = width * _CHARACTERS_AN_INCH * len(notes) / max(display_width(notes), 1)
    lines = textwrap.wrap(notes, max(int(columns), 1))
    footer = _LINE * len(lines) + 0.1 * bool(lines)
    height = sum(heights) + footer
    figure = Figure((width, height))
    layout = ConstrainedLayoutEngine(rect=(0, footer / height, 1, 1 - footer / height))
    figure.set_layout_engine(layout)
    figure.text(0.08 / width, 0.08 / height, "\n".join(lines), size=8, color="#57606a", va="bottom")
    subfigures = figure.subfigures(len(heights), across, False, height_ratios=heights).flat
    for subfigure, panel in zip(subfigures, plot.panels, strict=False):
        panels.draw_panel(subfigure, panel, clean)
    # Left to `savefig`, the layout would cost a whole drawing of its own.
    layout.execute(figure)
    figure.set_layout_engine(None)
    return figure
