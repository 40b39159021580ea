"""The body that asks for a model to be refreshed, turned into a `TrainingRequest`."""

from fastapi import Request

from api_schemas.growth import Refresh
from api_schemas.models import Overview
from service.errors import Invalid
from service.jobs.sources import StoredDataset, TrainingRequest
from service.routes import bodies
from service.routes.dependencies import services_of
from service.routes.openapi import schema_of
from service.storage import datasets, models
from service.training.families import estimated_parameter
from service.training.inheriting import with_features_of

REFRESH_CONTENT = {
    "application/json": {"schema": schema_of(Refresh), "example": {"dataset": "latest"}}
}


async def receive_refresh(request: Request, reference: str) -> TrainingRequest:
    services = services_of(request)
    model = await services.ask(models.find, reference)
    if not bodies.is_json(request):
        detail = 'Append the rows first, then send {"dataset": "its new id"} as application/json.'
        raise Invalid("unsupported_content_type", detail)
    asked = bodies.validated(Refresh, await bodies.read_json(request), "invalid_request")
    if asked.dataset == "latest":
        dataset = await services.ask(datasets.latest_from, model.dataset)
    else:
        dataset = await services.ask(datasets.find, asked.dataset)
    if not dataset.grew_from(model.dataset):
        raise Invalid(
            "unrelated_dataset",
            f'The dataset "{dataset.id}" did not grow from the one that this model was trained on. '
            f"Append with POST /datasets/{model.dataset}/rows, or train anew with POST /models.",
        )
    description = (await services.cache.find(model.id)).description
    spec = with_features_of(description, Overview.model_validate(description).spec)
    if field := estimated_parameter(description):  # The new rows have a say in it too.
        spec = spec.model_copy(update={field: None})
    return TrainingRequest(spec, StoredDataset(dataset.id), refreshes=model.id, force=asked.force)
