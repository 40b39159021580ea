"""A browser says which site's page made a request, and only the service's own pages may."""

from service.errors import Forbidden


def require_same_origin(method: str, headers: dict[bytes, bytes]) -> None:
    if _is_from_another_site(method, headers.get(b"host", b"localhost"), headers):
        raise Forbidden(
            "origin_not_allowed",
            "Without an API key the service takes no requests from other sites' pages. "
            "Call it from a program, or from its own home page or /docs.",
        )


def _is_from_another_site(method: str, host: bytes, headers: dict[bytes, bytes]) -> bool:
    site = headers.get(b"sec-fetch-site")
    if site is None:  # a program, an old browser, or plain HTTP to another machine
        origin = headers.get(b"origin")
        return origin is not None and origin.partition(b"://")[2].lower() != host.lower()
    # A link to a report may be followed from anywhere: the linking page cannot read the answer.
    followed_link = method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
    return site not in (b"same-origin", b"none") and not followed_link
