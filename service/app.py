"""The factory: settings in, application out."""

from importlib.metadata import version

from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from service import callers
from service.guards import gate
from service.jobs.process import WorkerProcess
from service.jobs.services import Services
from service.routes import (
    aliases,
    analyses,
    comparisons,
    datasets,
    drift,
    exports,
    health,
    jobs,
    metrics,
    models,
    open_inference,
    plots,
    predictions,
    reports,
)
from service.routes.openapi import complete_document
from service.routes.problems import handle_errors, problem_response
from service.routes.shortcut import Shortcut
from service.routes.web import pages, sign_in
from service.routes.web.templating import static_files
from service.settings import Settings
from service.telemetry import observer

# In the order in which /docs shows them.
_ROUTES = (
    models,
    predictions,
    drift,  # before the other plots, whose path would match its own
    exports,
    datasets,
    analyses,
    plots,
    comparisons,
    reports,
    aliases,
    jobs,
    open_inference,
    health,
    metrics,
    pages,
    sign_in,
)
_INTRODUCTION = """Trains, stores and serves exact linear models.

The examples run as they stand, from top to bottom. The first, `POST /models`, stores the model
`example` that the others use. The ids of the datasets, comparisons and jobs that you make here are
filled in for you. If the service has keys, press **Authorize** first."""


def create_app(
    settings: Settings | None = None, first_worker: WorkerProcess | None = None
) -> ASGIApp:
    settings = settings or Settings()
    services = Services(settings)
    settings.open_memory_budget()
    app = FastAPIOffline(
        title="Riata",
        version=version("riata"),
        description=_INTRODUCTION,
        lifespan=lambda _: services.running(first_worker),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        openapi_tags=[{"name": "models"}],
    )
    app.state.services = services
    for routes in _ROUTES:
        app.include_router(routes.router)
    app.mount("/static", static_files)
    handle_errors(app)
    complete_document(app, settings.keyless)
    guarded = gate.wrap(Shortcut(app), settings, settings.limits, sign_in.refusal)
    return observer.wrap(callers.wrap(guarded, problem_response), settings)
