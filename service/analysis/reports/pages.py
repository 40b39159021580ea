"""Fills in a template, to make a page that runs no script and fetches nothing."""

import base64
import hashlib
import math
import re
from dataclasses import dataclass
from importlib.resources import files
from typing import Any
from xml.etree import ElementTree

import jinja2
from markupsafe import Markup

from api_schemas.plots import Plot
from service import wording
from service.analysis.plots import fonts
from service.analysis.plots.drawing import svg_element

_STYLE = (files("service.analysis.reports") / "templates" / "page.css").read_text("utf-8")
_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("service.analysis.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: wording.printable(value) if type(value) is str else value,
)
_templates.filters |= {
    name: getattr(wording, name) for name in ("figure", "percent", "counted", "shortened")
}


def _with_code(message: str) -> Markup:
    """Messages put a spec's fields between backticks, and a column's name between quotes."""
    pieces = re.split(r'(?<!["`])`([a-z][\w.=: -]*)`(?!["`])', wording.printable(message))
    code = Markup("<code>{}</code>").format
    return Markup().join(code(text) if at % 2 else text for at, text in enumerate(pieces))


def _ratio(coefficient: float | None) -> str:
    """Formats the exponential, with enough digits to tell it from 1."""
    if coefficient is None or coefficient > 700:
        return wording.figure(None)
    digits = 2 - math.floor(math.log10(abs(coefficient) or 1))
    return wording.figure(math.exp(coefficient), min(max(digits, 3), 9))


_templates.filters |= {"with_code": _with_code, "ratio": _ratio}


@dataclass(frozen=True)
class Picture:
    """Each panel is drawn apart, so that a narrow screen can stack them."""

    panels: list[Markup]
    caption: str
    notes: list[str]


def picture(plot: Plot) -> Picture:
    alone = (plot.model_copy(update={"panels": [panel], "notes": []}) for panel in plot.panels)
    panels = [Markup(ElementTree.tostring(svg_element(each), "unicode")) for each in alone]
    return Picture(panels, plot.caption, plot.notes)


def render(template: str, title: str, **fields: Any) -> dict[str, str]:
    """Gives the page and its policy. The page repeats that, since a saved copy has no headers."""
    body = _templates.get_template(template).render(title=title, **fields)
    style = f"body{{font-family:{fonts.CSS_FAMILIES}}}{_STYLE}"
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    html = _templates.get_template("page.html").render(
        title=title, policy=policy, style=Markup(style), body=Markup(body)
    )
    return {"html": html, "policy": policy}
