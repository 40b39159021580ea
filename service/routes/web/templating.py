"""A page is a template with the service's scripts and styles, and may fetch nothing else."""

from importlib.metadata import version
from typing import Any

import jinja2
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from service import wording

static_files = StaticFiles(packages=[(__package__, "static")])

# Swagger UI sets styles inline, and shows plots from blobs.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"figure": wording.figure, "printable": wording.printable}
_templates.globals["release"] = version("riata")


def page(scope: Scope, template: str, status: int = 200, **fields: Any) -> HTMLResponse:
    html = _templates.get_template(template).render(root=scope.get("root_path", ""), **fields)
    return HTMLResponse(html, status, _HEADERS)
