"""A person gives a key once, and the browser keeps a session in its place."""

from fastapi import APIRouter, Request, Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from service.errors import RiataError, Unauthenticated
from service.guards import sessions
from service.guards.bodies import HEADERS
from service.guards.keys import missing_key, presented_key
from service.routes.dependencies import ServicesDep
from service.routes.problems import problem_response
from service.routes.web.templating import page

router = APIRouter(prefix="/session", include_in_schema=False)


@router.post("")
async def sign_in(request: Request, response: Response, services: ServicesDep) -> dict[str, str]:
    """The guards have checked the key. A session cannot stand in for it, or none would end."""
    if services.settings.keyless:
        return {"token": ""}
    if not (key := presented_key(request.scope[HEADERS])):
        raise missing_key()
    cookie, token = sessions.begin(key)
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
        needs_key = isinstance(error, Unauthenticated) or error.code == "insufficient_scope"
        if needs_key and scope["method"] == "GET" and (path == "/" or _opens_a_page(scope)):
            status = 200 if path == "/" else response.status_code
            reason = None if error.code == "missing_key" else error.detail
            response = page(scope, "sign_in.html", status, reason=reason)
            response.headers["WWW-Authenticate"] = "Bearer"
        await response(scope, receive, send)

    return respond


def _opens_a_page(scope: Scope) -> bool:
    """Browsers send this header when they navigate, even over plain HTTP."""
    headers = Headers(scope=scope)
    return "upgrade-insecure-requests" in headers and "text/html" in headers.get("accept", "")
