"""The Open Inference Protocol (V2), for callers of KServe, MLServer and Triton."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Request, Response

from api_schemas import open_inference as schemas
from service.errors import Invalid
from service.jobs.services import Services
from service.routes import bodies, predicting
from service.routes.dependencies import Reference, services_of
from service.routes.openapi import BINARY, schema_of
from service.routes.responses import Rendered
from service.serving import open_inference
from service.serving.answers import PredictOptions
from service.serving.cache import LoadedModel

router = APIRouter(prefix="/v2", tags=["open inference"])

_JSON_LENGTH = "Inference-Header-Content-Length"
_EXAMPLE = {"inputs": [{"name": "x", "shape": [1, 3], "datatype": "FP64", "data": [90, 3, 20]}]}
_REQUEST = {"schema": schema_of(schemas.InferenceRequest), "example": _EXAMPLE}


@router.get("")
async def v2_server_metadata(request: Request) -> schemas.ServerMetadata:
    extensions = ["binary_tensor_data"]
    return schemas.ServerMetadata(name="riata", version=request.app.version, extensions=extensions)


@router.get("/health/live")
async def v2_server_live() -> schemas.Liveness:
    return schemas.Liveness(live=True)


@router.get("/health/ready")
async def v2_server_ready(request: Request) -> schemas.Readiness:
    await services_of(request).require_ready()
    return schemas.Readiness(ready=True)


async def model_metadata(request: Request, model: Reference) -> schemas.ModelMetadata:
    """Describe the model's tensors. `versions` holds the one version that the path names."""
    loaded = await _find(request, model)
    identity = _identity(loaded)
    return schemas.ModelMetadata(
        name=identity.pop("model_name"),
        versions=list(identity.values()),
        platform="riata",
        inputs=open_inference.describe_inputs(loaded.predictor),
        outputs=open_inference.describe_outputs(loaded.predictor),
    )


async def model_ready(request: Request, model: Reference) -> schemas.ModelReadiness:
    identity = _identity(await _find(request, model))
    return schemas.ModelReadiness(name=identity["model_name"], ready=True)


async def infer(request: Request, model: Reference) -> Response:
    """Predict from one [rows, features] tensor or one for each column, as JSON or raw bytes."""
    services, loaded = services_of(request), await _find(request, model)
    body = bodies.gathered_json(request) or b""
    length = bodies.header(request, b"inference-header-content-length")
    if length and not (length.isdecimal() and len(length) < 18):
        raise Invalid("invalid_request", f"{_JSON_LENGTH} must be a count of bytes.")
    options = PredictOptions(uncertainty=await predicting.calibration_of(services, loaded))
    json_length, predictor = int(length) if length else None, loaded.predictor
    task = open_inference.InferTask(options, json_length, _identity(loaded), None, services.limits)
    most_rows = len(body) // len(predictor.required)
    if most_rows * predictor.cells <= predicting.INLINE_CELLS:
        return _response(services, loaded, open_inference.infer(predictor, body, task))
    with predicting.scratch_file(services) as path:
        task = task._replace(path=path)
        # Many classes make a long answer.
        if max(len(body), most_rows * len(predictor.base)) <= predicting.LOCAL_BYTES:
            answer = await predicting.on_thread(open_inference.infer, predictor, body, task)
        else:
            async with bodies.spooled(request, body) as spool:
                run = open_inference.infer, await spool.finish(), task
                answer = await predicting.in_worker(services, loaded, *run)
        return _response(services, loaded, answer)


def _response(services: Services, model: LoadedModel, answer: open_inference.Inferred) -> Response:
    content, json_length, sample = answer
    services.traffic.sample_of(model).merge(sample)
    if json_length is not None:
        headers = {_JSON_LENGTH: str(json_length)}
        return predicting.answer_response(model, content, "application/octet-stream", headers)
    if isinstance(content, bytes):
        return Rendered(content, model.header)
    return predicting.answer_response(model, content, "application/json", {})


async def _find(request: Request, reference: str) -> LoadedModel:
    version = request.path_params.get("version")
    return await services_of(request).cache.find(f"{reference}:{version}" if version else reference)


def _identity(model: LoadedModel) -> dict[str, str]:
    record = model.record
    if record.name is None:
        return {"model_name": record.id}
    return {"model_name": record.name, "model_version": str(record.version)}


def _describe_version(
    version: Annotated[str, Path(openapi_examples={"first": {"value": "1"}})],
) -> None:
    """This dependency only shows the parameter in the OpenAPI document."""


def _add_model_routes(path: str, name: str, *described: Any) -> None:
    router.get(path, name=f"{name}_metadata", dependencies=described)(model_metadata)
    router.get(f"{path}/ready", name=f"{name}_ready", dependencies=described)(model_ready)
    router.add_api_route(
        f"{path}/infer",
        infer,
        methods=["POST"],
        name=f"{name}_infer",
        dependencies=described,
        response_model=schemas.InferenceResponse,
        responses={
            200: {
                "content": {"application/octet-stream": {"schema": BINARY}},
                "headers": predicting.MODEL_HEADER,
            }
        },
        openapi_extra={
            "requestBody": {"required": True, "content": {"application/json": _REQUEST}}
        },
    )


_add_model_routes("/models/{model}", "v2_model")
_add_model_routes("/models/{model}/versions/{version}", "v2_version", Depends(_describe_version))
