"""What passes between the HTTP process and its own workers: pickles, each after its length."""

import pickle
import struct
from dataclasses import dataclass
from typing import Any

from service.jobs.registry import Task

LENGTH = struct.Struct("!Q")
# How a worker exits when its task outgrows the memory budget, or what other work leaves of it.
EXIT_TOO_LARGE, EXIT_NO_ROOM = 70, 71


@dataclass(frozen=True)
class Call:
    """Asks a worker to run a task, which may write to the artefact folder `folder`."""

    task: Task[Any]
    folder: str
    request_id: str | None


@dataclass(frozen=True)
class Progress:
    share: float


@dataclass(frozen=True)
class Outcome:
    value: Any = None
    error: Exception | None = None


def framed(message: object) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(body)) + body
