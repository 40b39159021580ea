"""The blocking and the asynchronous client: two drivers for the calls of `riata.calls`."""

import inspect
import os
import time
from collections.abc import Callable, Coroutine
from contextlib import closing
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import anyio
import httpx

from riata.calls import explaining, growing, predicting, registry, training
from riata.exchange import Call, Outcome, Request, in_pieces, with_retries

P = ParamSpec("P")
T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8000"


def _blocking(call: Callable[P, Call[T]]) -> Callable[Concatenate["Client", P], T]:
    @wraps(call, assigned=("__name__", "__doc__"))
    def method(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return client.run(call(*args, **kwargs))

    return _as_method(method, call)


def _awaitable(
    call: Callable[P, Call[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(call, assigned=("__name__", "__doc__"))
    async def method(client: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await client.run(call(*args, **kwargs))

    return _as_method(method, call)


def _as_method(method: Any, call: Callable[..., Any]) -> Any:
    """Give `help()` and notebooks the call's own parameters, after `self`."""
    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    method.__signature__ = inspect.Signature([own, *inspect.signature(call).parameters.values()])
    return method


def _connection(url: str | None, api_key: str | None, timeout: float | None) -> dict[str, Any]:
    url = url or os.environ.get("RIATA_URL") or DEFAULT_URL
    if not url.startswith(("http://", "https://")):
        raise ValueError(f"The service's URL must start with http:// or https://, as {DEFAULT_URL}")
    api_key = (api_key or os.environ.get("RIATA_API_KEY", "")).strip()
    return {
        "base_url": url,
        "headers": {"Authorization": f"Bearer {api_key}"} if api_key else {},
        "timeout": httpx.Timeout(timeout, connect=5),
    }


class Client:
    """`url` and `api_key` default to RIATA_URL and RIATA_API_KEY. Threads may share a client."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float | None = 600,
        retries: int = 4,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._http = httpx.Client(**_connection(url, api_key, timeout), transport=transport)
        self._retries = retries

    def run(self, call: Call[T]) -> T:
        steps, outcome = with_retries(call, self._retries), None
        with closing(call):
            try:
                while True:
                    outcome = self._take(steps.send(outcome))
            except StopIteration as finished:
                return finished.value

    def _take(self, step: Request | float) -> Outcome | None:
        if not isinstance(step, Request):
            time.sleep(step)
            return None
        try:
            return self._http.request(**step.arguments() | {"content": in_pieces(step.content)})
        except httpx.TransportError as error:
            return error

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    upload = _blocking(training.upload)
    train = _blocking(training.train)
    start_training = _blocking(training.start_training)
    wait = _blocking(training.wait)
    train_at = _blocking(training.train_at)
    compare = _blocking(training.compare)

    upload_from = _blocking(growing.upload_from)
    append = _blocking(growing.append)
    append_from = _blocking(growing.append_from)
    refresh = _blocking(growing.refresh)
    start_refresh = _blocking(growing.start_refresh)
    predict = _blocking(predicting.predict)
    predict_file = _blocking(predicting.predict_file)
    score = _blocking(predicting.score)
    coef_path = _blocking(explaining.coef_path)
    inference = _blocking(explaining.inference)
    plot = _blocking(explaining.plot)
    report = _blocking(explaining.report)
    export = _blocking(explaining.export)
    health = _blocking(registry.health)
    model = _blocking(registry.model)
    models = _blocking(registry.models)
    delete_model = _blocking(registry.delete_model)
    set_alias = _blocking(registry.set_alias)
    aliases = _blocking(registry.aliases)
    delete_alias = _blocking(registry.delete_alias)
    dataset = _blocking(registry.dataset)
    datasets = _blocking(registry.datasets)
    delete_dataset = _blocking(registry.delete_dataset)
    comparison = _blocking(registry.comparison)
    comparisons = _blocking(registry.comparisons)
    comparison_report = _blocking(registry.comparison_report)
    delete_comparison = _blocking(registry.delete_comparison)
    job = _blocking(registry.job)
    jobs = _blocking(registry.jobs)
    cancel = _blocking(registry.cancel)


class AsyncClient:
    """`Client`, with every method awaitable."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float | None = 600,
        retries: int = 4,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._http = httpx.AsyncClient(**_connection(url, api_key, timeout), transport=transport)
        self._retries = retries

    async def run(self, call: Call[T]) -> T:
        steps, outcome = with_retries(call, self._retries), None
        with closing(call):
            try:
                while True:
                    outcome = await self._take(steps.send(outcome))
            except StopIteration as finished:
                return finished.value

    async def _take(self, step: Request | float) -> Outcome | None:
        if not isinstance(step, Request):
            await anyio.sleep(step)
            return None
        try:
            return await self._http.request(**step.arguments())
        except httpx.TransportError as error:
            return error

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    upload = _awaitable(training.upload)
    train = _awaitable(training.train)
    start_training = _awaitable(training.start_training)
    wait = _awaitable(training.wait)
    train_at = _awaitable(training.train_at)
    compare = _awaitable(training.compare)

    upload_from = _awaitable(growing.upload_from)
    append = _awaitable(growing.append)
    append_from = _awaitable(growing.append_from)
    refresh = _awaitable(growing.refresh)
    start_refresh = _awaitable(growing.start_refresh)
    predict = _awaitable(predicting.predict)
    predict_file = _awaitable(predicting.predict_file)
    score = _awaitable(predicting.score)
    coef_path = _awaitable(explaining.coef_path)
    inference = _awaitable(explaining.inference)
    plot = _awaitable(explaining.plot)
    report = _awaitable(explaining.report)
    export = _awaitable(explaining.export)
    health = _awaitable(registry.health)
    model = _awaitable(registry.model)
    models = _awaitable(registry.models)
    delete_model = _awaitable(registry.delete_model)
    set_alias = _awaitable(registry.set_alias)
    aliases = _awaitable(registry.aliases)
    delete_alias = _awaitable(registry.delete_alias)
    dataset = _awaitable(registry.dataset)
    datasets = _awaitable(registry.datasets)
    delete_dataset = _awaitable(registry.delete_dataset)
    comparison = _awaitable(registry.comparison)
    comparisons = _awaitable(registry.comparisons)
    comparison_report = _awaitable(registry.comparison_report)
    delete_comparison = _awaitable(registry.delete_comparison)
    job = _awaitable(registry.job)
    jobs = _awaitable(registry.jobs)
    cancel = _awaitable(registry.cancel)
