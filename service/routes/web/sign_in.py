"""A person gives a key once, and the browser keeps a session in its place."""

from fastapi import APIRouter, Request, Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from service.errors import RiataError, Unauthenticated
from service.guards import sessions
from service.guards.bodies import HEADERS
from service.guards.keys import presented_key
from service.routes.dependencies import ServicesDep
from service.routes.problems import problem_response
from service.routes.web.templating import page

router = APIRouter(prefix="/session", include_in_schema=False)


@router.post("")
async def sign_in(request: Request, response: Response, services: ServicesDep) -> dict[str, str]:
    """The guards have checked the key. A session cannot stand in for it, or none would end."""
    if services.settings.keyless:
        return {"token": ""}
    cookie, token = sessions.begin(presented_key(request.scope[HEADERS]))
    # Behind a proxy that ends TLS, only the page's origin shows the scheme.
    secure = request.headers.get("origin", request.url.scheme).startswith("https")
    response.set_cookie(sessions.COOKIE, cookie, sessions.SECONDS, secure=secure, httponly=True)
    response.headers["Cache-Control"] = "no-store"
    return {"token": token}


@router.delete("", status_code=204)
async def sign_out(response: Response) -> None:
    response.delete_cookie(sessions.COOKIE, httponly=True)


def refusal(error: RiataError, path: str) -> ASGIApp:
    """Gives a program its problem. A person who lacks a session gets a form, at the same URL."""

    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        response = problem_response(error, path)
        if isinstance(error, Unauthenticated) and scope["method"] == "GET":
            if path == "/":
                response = page(scope, "sign_in.html")
            elif _opens_a_page(Headers(scope=scope)):
                response = page(scope, "sign_in.html", 401)
                response.headers["WWW-Authenticate"] = "Bearer"
        await response(scope, receive, send)

    return respond


def _opens_a_page(headers: Headers) -> bool:
    """Browsers send this header when they navigate, even over plain HTTP."""
    return "upgrade-insecure-requests" in headers and "text/html" in headers.get("accept", "")
