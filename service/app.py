"""The factory: settings in, application out."""

from importlib.metadata import version

from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from service import callers
from service.guards import gate
from service.jobs.services import Services
from service.routes import (
    aliases,
    comparisons,
    datasets,
    exports,
    health,
    inference,
    jobs,
    metrics,
    models,
    open_inference,
    paths,
    plots,
    predictions,
    reports,
)
from service.routes.openapi import complete_document
from service.routes.problems import handle_errors, problem_response
from service.routes.shortcut import Shortcut
from service.settings import Settings
from service.telemetry import observer

# In the order in which /docs shows them.
_ROUTES = (
    models,
    predictions,
    exports,
    datasets,
    paths,
    inference,
    plots,
    comparisons,
    reports,
    aliases,
    jobs,
    open_inference,
    health,
    metrics,
)
_INTRODUCTION = """Trains, stores and serves exact linear models.

The examples run as they stand. Begin with `POST /models`, which stores the model `example` that
the others use."""


def create_app(settings: Settings | None = None) -> ASGIApp:
    settings = settings or Settings()
    services = Services(settings)
    settings.open_memory_budget()
    app = FastAPIOffline(
        title="Riata",
        version=version("riata"),
        description=_INTRODUCTION,
        lifespan=lambda _: services.running(),
        redoc_url=None,
        redirect_slashes=False,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        openapi_tags=[{"name": "models"}],
        # The validator is a web service, to which the page would send this one's address.
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
    )
    app.state.services = services
    for routes in _ROUTES:
        app.include_router(routes.router)
    app.add_route("/", lambda _: RedirectResponse("docs"), include_in_schema=False)
    handle_errors(app)
    complete_document(app, settings.keyless)
    guarded = gate.wrap(Shortcut(app), settings, settings.limits, problem_response)
    return observer.wrap(callers.wrap(guarded, problem_response), settings)
