"""The Open Inference Protocol (V2), for callers of KServe, MLServer and Triton."""

import asyncio
import zlib
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Request, Response

from api_schemas import open_inference as schemas
from service.errors import Invalid, TooLarge
from service.guards.json_depth import check_depth
from service.limits import Limits
from service.routes import predicting, questions
from service.routes.dependencies import Reference, services_of
from service.routes.openapi import BINARY, schema_of
from service.serving import open_inference
from service.serving.answers import Question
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


async def model_metadata(request: Request) -> schemas.ModelMetadata:
    """`versions` holds the one version that the path leads to."""
    model = await _model(request)
    identity = _identity(model)
    return schemas.ModelMetadata(
        name=identity.pop("model_name"),
        versions=list(identity.values()),
        platform="riata",
        inputs=open_inference.describe_inputs(model.predictor),
        outputs=open_inference.describe_outputs(model.predictor),
    )


async def model_ready(request: Request) -> schemas.ModelReadiness:
    return schemas.ModelReadiness(name=_identity(await _model(request))["model_name"], ready=True)


async def infer(request: Request) -> Response:
    """Takes one [rows, features] tensor or one tensor a column, as JSON or raw bytes."""
    services, model = services_of(request), await _model(request)
    body, length = await request.body(), request.headers.get(_JSON_LENGTH)
    if length is not None and not (length.isdecimal() and len(length) < 18):
        raise Invalid("invalid_request", f"{_JSON_LENGTH} must be a count of bytes.")
    json_length = None if length is None else int(length)
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        body = await asyncio.to_thread(_unpacked, body, json_length, services.limits)
    question = Question(uncertainty=await predicting.calibration_of(services, model))
    task = question, body, json_length, _identity(model), services.limits
    predictor = model.predictor
    most_rows = len(body) // len(predictor.required)
    if most_rows * predictor.cells <= predicting.INLINE_CELLS:
        content, length_out = open_inference.infer(predictor, *task)
    else:
        size = max(len(body), most_rows * len(predictor.base))  # many classes make a long answer
        run = predicting.off_the_loop(services, model, size, open_inference.infer, *task)
        content, length_out = await run
    if length_out is None:
        return Response(content, media_type="application/json")
    return Response(content, 200, {_JSON_LENGTH: str(length_out)}, "application/octet-stream")


async def _model(request: Request) -> LoadedModel:
    reference, version = request.path_params["model"], request.path_params.get("version")
    return await services_of(request).cache.find(f"{reference}:{version}" if version else reference)


def _identity(model: LoadedModel) -> dict[str, str]:
    record = model.record
    if record.name is None:
        return {"model_name": record.id}
    return {"model_name": record.name, "model_version": str(record.version)}


def _unpacked(body: bytes, json_length: int | None, limits: Limits) -> bytes:
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)  # either header, gzip's or zlib's
    try:
        body = unpacker.decompress(body, limits.max_json_bytes + 1)
    except zlib.error:
        detail = "The body is not sound gzip or deflate. Send one of those, or no Content-Encoding."
        raise Invalid("invalid_request", detail) from None
    if len(body) > limits.max_json_bytes:
        detail = (
            f"Unpacked, the body is longer than {limits.max_json_bytes:,} bytes. "
            "Send fewer rows at a time, or raise RIATA_MAX_JSON_BYTES."
        )
        raise TooLarge("json_too_large", detail)
    check_depth(body[:json_length], limits.max_json_depth)
    return body


def _describe_version(
    model: Reference, version: Annotated[str, Path(openapi_examples={"first": {"value": "1"}})]
) -> None:
    """For OpenAPI."""


def _add_model_routes(path: str, name: str, describe: Any) -> None:
    described = [Depends(describe)]
    router.get(path, name=f"{name}_metadata", dependencies=described)(model_metadata)
    router.get(f"{path}/ready", name=f"{name}_ready", dependencies=described)(model_ready)
    router.add_api_route(
        f"{path}/infer",
        infer,
        methods=["POST"],
        name=f"{name}_infer",
        dependencies=described,
        response_model=schemas.InferenceResponse,
        responses={200: {"content": {"application/octet-stream": {"schema": BINARY}}}},
        openapi_extra={
            "requestBody": {"required": True, "content": {"application/json": _REQUEST}}
        },
        route_class_override=predicting.BareRoute,
    )


_add_model_routes("/models/{model}", "v2_model", questions.describe_model)
_add_model_routes("/models/{model}/versions/{version}", "v2_version", _describe_version)
