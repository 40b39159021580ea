"""Answers that are held to the end of a turn arrive whole, in order, and before a close."""

import json
import re
import socket

import pytest

from tests.support.calls import ROW, predict, train
from tests.support.processes import LOOPBACK


def request(model, rows, *headers):
    body = json.dumps({"rows": [ROW] * rows})
    head = [f"POST /models/{model}/predict HTTP/1.1", "Host: localhost", *headers]
    head += ["Content-Type: application/json", f"Content-Length: {len(body)}"]
    return "\r\n".join([*head, "", body]).encode()


@pytest.fixture
def busy(server):
    """A request that never ends, so that there is always more than one under way."""
    with socket.create_connection((LOOPBACK, server.port)) as stalled:
        stalled.sendall(request("absent", 1)[:-1])
        yield


@pytest.mark.usefixtures("busy")
def test_short_and_long_answers_keep_their_order_on_every_connection(server):
    model, counts = train(server.client)["id"], [1, 9000, 2, 3, 3000, 4]
    expected = predict(server.client, model)
    sent = b"".join(request(model, rows) for rows in counts) + request(
        model, 5, "Connection: close"
    )
    connections = [socket.create_connection((LOOPBACK, server.port), 60) for _ in range(4)]
    for connection in connections:
        connection.sendall(sent)
    for connection in connections:
        with connection, connection.makefile("rb") as stream:
            heads_and_bodies = re.split(rb"HTTP/1.1 200 OK.*?\r\n\r\n", stream.read(), flags=re.S)
        answers = [json.loads(body)["predictions"] for body in heads_and_bodies[1:]]
        assert [len(answer) for answer in answers] == [*counts, 5]
        assert [answer[-1] for answer in answers] == pytest.approx([expected] * len(answers))


@pytest.mark.usefixtures("busy")
def test_a_caller_that_waits_for_leave_to_send_gets_it(server):
    head, _, body = request(train(server.client)["id"], 1, "Expect: 100-continue").partition(b"{")
    with socket.create_connection((LOOPBACK, server.port), 60) as connection:
        connection.sendall(head)
        assert connection.recv(1000).startswith(b"HTTP/1.1 100")
        connection.sendall(b"{" + body)
        assert connection.recv(1000).startswith(b"HTTP/1.1 200")
