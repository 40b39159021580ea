"""API keys and what each scope may do."""

import hmac
import logging
import os
import re
import secrets
import tempfile
from enum import IntEnum
from pathlib import Path

from pydantic import SecretStr
from starlette.requests import cookie_parser
from starlette.types import Scope

from service.errors import Forbidden, Unauthenticated
from service.guards import sessions
from service.guards.origins import require_same_origin
from service.settings.access import AccessSettings, usable_key

log = logging.getLogger(__name__)

HELD_SCOPE = "riata.key_scope"  # where the ASGI scope holds what the caller may do

_PREDICTING = re.compile(
    r"POST /models/[^/]+/(predict|score)|(GET|POST) /v2(/.*)?|GET /models(/[^/]+)?|GET /metrics"
    r"|GET /|POST /session"
)
_TRAINING = re.compile(r"(GET|HEAD|POST) .*|DELETE /jobs/[^/]+", re.DOTALL)


class KeyScope(IntEnum):
    """Each scope includes those before it."""

    PREDICT = 1
    TRAIN = 2
    ADMIN = 3


def scope_needed(method: str, path: str) -> KeyScope:
    request = f"{method} {path}"
    if _PREDICTING.fullmatch(request):
        return KeyScope.PREDICT
    return KeyScope.TRAIN if _TRAINING.fullmatch(request) else KeyScope.ADMIN


def require_scope(request: Scope, needed: KeyScope, action: str) -> None:
    """Checks the key again, for a body that asks for more than its route alone does."""
    if (held := request[HELD_SCOPE]) < needed:
        raise _insufficient(held, needed, action)


class Keyring:
    def __init__(self, settings: AccessSettings) -> None:
        admin_keys = settings.admin_keys
        if settings.admin_key_file and not settings.has_listed_keys:
            admin_keys = (_stored_key(settings.admin_key_file),)
        listed = zip(
            KeyScope, (settings.predict_keys, settings.train_keys, admin_keys), strict=True
        )
        self._digests = [
            (sessions.key_digest(key.get_secret_value().encode()), scope)
            for scope, keys in listed
            for key in keys
        ]

    def check(self, method: str, path: str, headers: dict[bytes, bytes]) -> KeyScope:
        key = presented_key(headers)
        held = self._scope_of(key) if key else self._scope_of_session(method, headers)
        if held is None:
            raise Unauthenticated(
                "unknown_key",
                "This API key is not one of the service's keys. Check it, or ask the operator "
                "for one.",
            )
        if held is not KeyScope.ADMIN and held < (needed := scope_needed(method, path)):
            raise _insufficient(held, needed, "the request")
        return held

    def _scope_of_session(self, method: str, headers: dict[bytes, bytes]) -> KeyScope:
        session, part = headers.get(sessions.HEADER, b"").decode("latin-1"), "token"
        if not session and method in ("GET", "HEAD"):
            cookies = cookie_parser(headers.get(b"cookie", b"").decode("latin-1"))
            session, part = cookies.get(sessions.COOKIE, ""), "cookie"
        if not session:
            raise missing_key()
        if part == "cookie":
            require_same_origin(method, headers)
        held = [
            scope for digest, scope in self._digests if sessions.is_valid(session, part, digest)
        ]
        if not held:
            raise Unauthenticated(
                "session_ended", "This browser's session has ended. Sign in again."
            )
        return max(held)

    def _scope_of(self, key: bytes) -> KeyScope | None:
        # Digests have one length and all are compared, so the time tells nothing about any key.
        digest, held = sessions.key_digest(key), None
        for known, scope in self._digests:
            if hmac.compare_digest(digest, known):
                held = scope
        return held


def _insufficient(held: KeyScope, needed: KeyScope, action: str) -> Forbidden:
    return Forbidden(
        "insufficient_scope",
        f"This key has the {held.name.lower()} scope, and {action} needs "
        f"{needed.name.lower()}. Use a key from RIATA_{needed.name}_KEYS.",
    )


def presented_key(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    key = headers.get(b"x-api-key") or (token if scheme.lower() == b"bearer" else b"")
    return key.strip()


def missing_key() -> Unauthenticated:
    return Unauthenticated(
        "missing_key",
        'This service needs an API key. Send it as "Authorization: Bearer KEY"; '
        "the riata client reads it from RIATA_API_KEY.",
    )


def _stored_key(path: Path) -> SecretStr:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # for its owner alone
            print(secrets.token_hex(24), file=draft, flush=True)
            os.fsync(draft.fileno())
            try:
                os.link(draft.name, path)
            except FileExistsError:
                log.debug("Another worker made the admin key first")
    log.info("The admin key is in %s", path)
    return usable_key(SecretStr(path.read_text().strip()))
