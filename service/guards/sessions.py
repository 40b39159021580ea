"""A session stands in for a key in a browser. It is signed with that key, so nothing is stored.

Any process that has the key can check the session, and removing the key ends it. A browser sends
the cookie on other sites' behalf too, and to other ports of the host, so the cookie may only read.
The token, which the service's own pages send in a header, may do all that the key may.
"""

import hashlib
import hmac
import re
import time

COOKIE, HEADER = "riata_session", b"riata-session"
SECONDS = 7 * 86_400

_SESSION = re.compile(r"([0-9]{1,12})\.[0-9a-f]{64}")


def key_digest(key: bytes) -> bytes:
    return hashlib.blake2s(key).digest()


def begin(key: bytes) -> tuple[str, str]:
    """Gives the cookie and the token of a new session."""
    digest, expires = key_digest(key), str(int(time.time()) + SECONDS)
    return _signed(digest, "cookie", expires), _signed(digest, "token", expires)


def is_valid(session: str, part: str, digest: bytes) -> bool:
    """Whether the key with this digest signed the `cookie` or `token`, and it has not expired."""
    if not (match := _SESSION.fullmatch(session)) or int(match[1]) < time.time():
        return False
    return hmac.compare_digest(session, _signed(digest, part, match[1]))


def _signed(digest: bytes, part: str, expires: str) -> str:
    return f"{expires}.{hmac.new(digest, f'{part} {expires}'.encode(), 'sha256').hexdigest()}"
