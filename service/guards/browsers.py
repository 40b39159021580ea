"""Keeps web pages from driving a service that has no keys to ask for."""

from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from service.errors import Forbidden
from service.guards.keys import KeyScope
from service.guards.origins import require_same_origin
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
        require_same_origin(method, headers)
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
