"""The guards as one ASGI layer. It is on the path of every prediction, so it builds no Request."""

import re
from collections.abc import Callable

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from service.errors import RiataError
from service.guards.bodies import HEADERS, RESERVED, bounded
from service.guards.browsers import SameOrigin
from service.guards.keys import HELD_SCOPE, Keyring
from service.limits import Limits
from service.memory import budget
from service.settings.access import AccessSettings

# Probes and the documentation: they hold no one's data, and a browser fetches them without a key.
PUBLIC = re.compile(
    r"/health(/\w+)?|/v2/health/\w+|/docs|/openapi\.json|/static(-offline-docs)?/[\w.-]+"
)
_SIGNING_OUT = "DELETE", "/session"  # It only clears the cookie, which may have expired.


def wrap(
    app: ASGIApp,
    settings: AccessSettings,
    limits: Limits,
    refusal: Callable[[RiataError, str], ASGIApp],
) -> ASGIApp:
    """`refusal` makes the response to an error at a path."""
    access = SameOrigin(settings) if settings.keyless else Keyring(settings)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        # Of a header sent twice, the routes read the first, so that is the one to judge.
        method, path, headers = scope["method"], scope["path"], dict(reversed(scope["headers"]))
        scope[HEADERS] = headers
        path = path.removeprefix(scope.get("root_path", ""))
        try:
            is_public = method in ("GET", "HEAD") and PUBLIC.fullmatch(path)
            if not is_public and (method, path) != _SIGNING_OUT:
                scope[HELD_SCOPE] = access.check(method, path, headers)
            if method != "GET":
                receive = await bounded(scope, receive, path, headers, limits)
        except RiataError as error:
            return await refusal(error, path)(scope, receive, send)
        except ClientDisconnect:
            return None
        else:
            return await app(scope, receive, send)
        finally:
            if RESERVED in scope:
                budget.try_reserve(-scope[RESERVED])

    return guarded
