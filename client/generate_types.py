"""Writes the client's types from the service's OpenAPI document: `make client-types`."""

import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from service.app import create_app
from service.settings import Settings

_HEADER = '"""Generated from the OpenAPI document by `make client-types`. Do not edit."""'
_OPTIONS = [
    *("--input-file-type=openapi", "--output-model-type=typing.TypedDict"),
    *("--target-python-version=3.11", "--no-use-closed-typed-dict", "--strict-nullable"),
    *("--formatters", "builtin", f"--custom-file-header={_HEADER}"),
]


def types_for(document: str) -> str:
    source = _run(["datamodel_code_generator", *_OPTIONS], document)
    name = f"--stdin-filename={Path(__file__).parent / 'riata' / 'types.py'}"
    source = _run(["ruff", "check", "--fix-only", "--quiet", "--no-cache", name], source)
    return _run(["ruff", "format", "--no-cache", name], source)


def _run(module: list[str], text: str) -> str:
    return subprocess.check_output([sys.executable, "-m", *module], input=text, encoding="utf-8")


async def _document(folder: Path) -> str:
    transport = httpx.ASGITransport(create_app(Settings(data_dir=folder, access_log=False)))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as service:
        return (await service.get("/openapi.json")).raise_for_status().text


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        types = types_for(asyncio.run(_document(Path(folder))))
    Path(sys.argv[1]).write_text(types, encoding="utf-8")
