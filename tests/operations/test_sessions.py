"""What a browser's session may do, and where it holds."""

import time

import httpx
import pytest

from service.guards import sessions
from tests.support.calls import body, make_csv, problem

ADMIN, PREDICT = "an-admin-key-for-the-tests", "a-predict-key-for-the-tests"


def ask(server, method, path, headers, **options):
    return httpx.request(method, server.url + path, headers=headers, trust_env=False, **options)


def sign_in(server, key):
    """Gives the headers of the cookie and of the token."""
    answer = ask(server, "POST", "/session", {"X-API-Key": key})
    assert "httponly" in answer.headers["set-cookie"].lower()
    cookie = f"other=1; {sessions.COOKIE}={answer.cookies[sessions.COOKIE]}"
    return {"Cookie": cookie}, {"Riata-Session": body(answer)["token"]}


def test_a_session_holds_wherever_its_key_does_and_may_do_no_more(start_server):
    first = start_server(wait=False, admin_keys=ADMIN, predict_keys=PREDICT)
    second = start_server(admin_keys=ADMIN)
    cookie, token = sign_in(first.wait_until_ready(), ADMIN)
    body(ask(second, "GET", "/datasets", cookie))
    body(ask(second, "POST", "/datasets", token, content=make_csv()), 201)

    as_token = {"Riata-Session": cookie["Cookie"].rpartition("=")[2]}
    for headers in (cookie, as_token):
        problem(ask(second, "POST", "/datasets", headers, content=make_csv()), 401)
    problem(ask(second, "POST", "/session", token), 401)
    embedded = cookie | {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "image"}
    assert problem(ask(second, "GET", "/models", embedded), 403)["code"] == "origin_not_allowed"

    cookie, token = sign_in(first, PREDICT)
    home = ask(first, "GET", "/", cookie).text
    assert ("Sign out" in home, "Train a model" in home) == (True, False)
    assert problem(ask(first, "GET", "/datasets", token), 403)["code"] == "insufficient_scope"
    assert problem(ask(second, "GET", "/models", cookie), 401)["code"] == "session_ended"


def test_a_session_ends_after_a_week_and_cannot_be_prolonged(monkeypatch: pytest.MonkeyPatch):
    cookie, digest = sessions.begin(b"key")[0], sessions.key_digest(b"key")
    expires, signature = cookie.split(".")
    assert sessions.is_valid(cookie, "cookie", digest)
    assert not sessions.is_valid(f"{int(expires) + 1}.{signature}", "cookie", digest)
    later = time.time() + 7 * 86_400 + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert not sessions.is_valid(cookie, "cookie", digest)
