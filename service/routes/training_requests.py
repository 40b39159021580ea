"""The four kinds of body that ask for a model, each turned into a `TrainingRequest`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from fastapi import Request

from api_schemas import examples
from api_schemas.models import Overview
from api_schemas.requests import TrainAtPoint, TrainOnDataset, TrainOnRows
from api_schemas.specs import SpecDocument
from service.analysis.points import spec_at
from service.errors import Invalid
from service.jobs.sources import StoredDataset, TrainingRequest, Upload
from service.json_text import check_depth
from service.routes import bodies
from service.routes.dependencies import services_of
from service.routes.openapi import form, schema_of
from service.storage import models
from service.training.inheriting import with_features_of

TRAINING_CONTENT = {
    "application/json": {
        "schema": {
            "oneOf": [schema_of(TrainOnRows), schema_of(TrainOnDataset), schema_of(TrainAtPoint)]
        },
        "examples": {
            "rows": {
                "summary": "Train on rows",
                "value": {"spec": examples.SPEC, "rows": examples.ROWS},
            },
            "point": {
                "summary": "Another point on that model's path",
                "value": {"model": examples.MODEL_NAME, "max_features": 1},
            },
        },
    },
    "multipart/form-data": {
        **form(spec=schema_of(SpecDocument) | {"example": examples.UNNAMED_SPEC}),
        "encoding": {"spec": {"contentType": "application/json"}},
    },
}
_WAYS = (
    'Send a multipart form with `file` and `spec`, or application/json with "spec" and either '
    '"dataset" or "rows", or with "model" and a point on its path.'
)


@asynccontextmanager
async def receive_training_request(request: Request) -> AsyncIterator[TrainingRequest]:
    bodies.refuse_unknown_overrides(request)
    if bodies.is_form(request):
        async with bodies.receive_upload(request, "spec") as (upload, fields):
            yield _from_form(request, upload, fields)
        return
    if not bodies.is_json(request):
        raise Invalid("unsupported_content_type", f"The body is neither a form nor JSON. {_WAYS}")
    # Rows stay as text for a worker to parse, since parsing them here would hold up predictions.
    members = bodies.decode_json(await request.body(), dict[str, msgspec.Raw])
    if len(members.keys() & {"rows", "dataset", "model"}) != 1:
        raise Invalid("invalid_request", f"The body must name exactly one source of data. {_WAYS}")
    rows = members.pop("rows", None)
    body = {name: bodies.decode_json(bytes(text)) for name, text in members.items()}
    if rows is None:
        yield await _on_stored_data(request, body)
        return
    spec = bodies.validated(TrainOnRows, body | {"rows": []}, "invalid_spec").spec
    options = bodies.read_options([*request.query_params.multi_items(), ("format", "json")])
    async with bodies.spooled(request, memoryview(rows)) as spool:
        yield TrainingRequest(spec, Upload(await spool.finish(), options, spool.sha256))


def _from_form(request: Request, upload: Upload, fields: dict[str, bytes]) -> TrainingRequest:
    if "spec" not in fields:
        detail = (
            'The form has no field `spec`. Add one, such as {"type": "ols", "target": "price"}.'
        )
        raise Invalid("invalid_spec", detail)
    check_depth(fields["spec"], services_of(request).limits.max_json_depth)
    given = bodies.decode_json(fields["spec"], subject="spec")
    return TrainingRequest(
        bodies.validated(SpecDocument, given, "invalid_spec", "spec").root, upload
    )


async def _on_stored_data(request: Request, body: dict[str, Any]) -> TrainingRequest:
    if request.query_params:
        detail = "A stored dataset has been read already. To read it otherwise, upload it again."
        raise Invalid("invalid_request", detail)
    if "dataset" in body:
        asked = bodies.validated(TrainOnDataset, body, "invalid_spec")
        return TrainingRequest(asked.spec, StoredDataset(asked.dataset))
    point, services = bodies.validated(TrainAtPoint, body, "invalid_spec"), services_of(request)
    model = await services.ask(models.find, point.model)
    description = (await services.cache.find(model.id)).description
    spec = with_features_of(description, spec_at(Overview.model_validate(description), point))
    return TrainingRequest(spec, StoredDataset(model.dataset), keep_dataset=False, path_of=model.id)
