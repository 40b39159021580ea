"""The factory: settings in, application out."""

import pkgutil
from importlib import import_module
from importlib.metadata import version

from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from service import guards, routes, telemetry
from service.jobs.services import Services
from service.routes.openapi import complete_document
from service.routes.problems import handle_errors
from service.routes.shortcut import with_shortcut
from service.settings import Settings

_INTRODUCTION = """Trains, stores and serves exact linear models.

The examples run as they stand. Begin with `POST /models`, which stores the model `example` that
the others use."""


def create_app(settings: Settings | None = None) -> ASGIApp:
    settings = settings or Settings()
    services = Services(settings)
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
    for module in pkgutil.iter_modules(routes.__path__):
        if router := getattr(import_module(f"{routes.__name__}.{module.name}"), "router", None):
            app.include_router(router)
    app.add_route("/", lambda _: RedirectResponse("docs"), include_in_schema=False)
    handle_errors(app)
    complete_document(app)
    return telemetry.wrap(guards.wrap(with_shortcut(app), settings), settings)
