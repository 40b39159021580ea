"""Keeps web pages from driving a service that has no keys to ask for."""

from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from service.errors import Forbidden
from service.guards.keys import KeyScope
from service.settings.access import AccessSettings, is_loopback


class SameOrigin:
    def __init__(self, settings: AccessSettings) -> None:
        self._names = {name.lower() for name in settings.allowed_hosts}
        self._any_address = settings.allow_keyless
        self._answers_to = lru_cache(maxsize=64)(self._is_own_host)

    def check(self, method: str, path: str, headers: dict[bytes, bytes]) -> KeyScope:
        host = headers.get(b"host", b"localhost")  # only HTTP/1.0 may omit it; no browser does
        if not self._answers_to(host):
            raise Forbidden(
                "host_not_allowed",
                f'Without API keys the service does not answer to "{host[:100].decode("latin-1")}".'
                " Call it as localhost, add the name to RIATA_ALLOWED_HOSTS, or set keys.",
            )
        if _is_from_another_site(method, host, headers):
            raise Forbidden(
                "origin_not_allowed",
                "Without API keys the service takes no requests from other sites' pages. "
                "Call it from a program, or from its own /docs page.",
            )
        return KeyScope.ADMIN

    def _is_own_host(self, host: bytes) -> bool:
        """A page can point its own DNS name at this machine, but cannot forge an address."""
        if "*" in self._names:
            return True
        try:
            name = urlsplit("//" + host.decode("ascii")).hostname or ""
            if name in self._names or is_loopback(name):
                return True
            return ip_address(name).is_unspecified or self._any_address
        except ValueError:
            return False


def _is_from_another_site(method: str, host: bytes, headers: dict[bytes, bytes]) -> bool:
    site = headers.get(b"sec-fetch-site")
    if site is None:  # a program, an old browser, or plain HTTP to another machine
        origin = headers.get(b"origin")
        return origin is not None and origin.partition(b"://")[2].lower() != host.lower()
    # A link to a report may be followed from anywhere: the linking page cannot read the answer.
    followed_link = method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
    return site not in (b"same-origin", b"none") and not followed_link
