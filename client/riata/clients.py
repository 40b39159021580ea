"""The blocking and the asynchronous client: two drivers for the calls of `riata.calls`."""

from __future__ import annotations

import inspect
import os
import time
from collections.abc import Callable, Coroutine
from contextlib import closing
from functools import update_wrapper
from typing import Any, Generic, ParamSpec, Self, TypeVar, overload

import anyio
import httpx

from riata.calls import explaining, growing, predicting, registry, training
from riata.exchange import Call, Outcome, Request, in_pieces, with_retries

P = ParamSpec("P")
T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8000"


class _Operation(Generic[P, T]):
    """A call as a method, which blocks on a `Client` and is awaited on an `AsyncClient`."""

    def __init__(self, call: Callable[P, Call[T]]) -> None:
        def blocking(client: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return client.run(call(*args, **kwargs))

        async def awaitable(client: AsyncClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await client.run(call(*args, **kwargs))

        # `help()` and notebooks show the call's parameters, after `self`.
        first = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
        signature = inspect.Signature([first, *inspect.signature(call).parameters.values()])
        self._methods: list[Any] = [blocking, awaitable]
        for method in self._methods:
            update_wrapper(method, call, ("__name__", "__doc__"))
            method.__signature__ = signature

    @overload
    def __get__(self, client: Client, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: AsyncClient, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: object, owner: type) -> Any:
        return self._methods[issubclass(owner, AsyncClient)].__get__(client, owner)


class _Operations:
    upload = _Operation(training.upload)
    train = _Operation(training.train)
    start_training = _Operation(training.start_training)
    wait = _Operation(training.wait)
    train_at = _Operation(training.train_at)
    compare = _Operation(training.compare)
    compare_models = _Operation(training.compare_models)
    upload_from = _Operation(growing.upload_from)
    append = _Operation(growing.append)
    append_from = _Operation(growing.append_from)
    refresh = _Operation(growing.refresh)
    start_refresh = _Operation(growing.start_refresh)
    predict = _Operation(predicting.predict)
    predict_file = _Operation(predicting.predict_file)
    score = _Operation(predicting.score)
    drift = _Operation(predicting.drift)
    coef_path = _Operation(explaining.coef_path)
    inference = _Operation(explaining.inference)
    effects = _Operation(explaining.effects)
    plot = _Operation(explaining.plot)
    report = _Operation(explaining.report)
    export = _Operation(explaining.export)
    health = _Operation(registry.health)
    model = _Operation(registry.model)
    models = _Operation(registry.models)
    delete_model = _Operation(registry.delete_model)
    prune = _Operation(registry.prune)
    set_alias = _Operation(registry.set_alias)
    aliases = _Operation(registry.aliases)
    alias_history = _Operation(registry.alias_history)
    delete_alias = _Operation(registry.delete_alias)
    dataset = _Operation(registry.dataset)
    datasets = _Operation(registry.datasets)
    delete_dataset = _Operation(registry.delete_dataset)
    comparison = _Operation(registry.comparison)
    comparisons = _Operation(registry.comparisons)
    comparison_report = _Operation(registry.comparison_report)
    delete_comparison = _Operation(registry.delete_comparison)
    job = _Operation(registry.job)
    jobs = _Operation(registry.jobs)
    cancel = _Operation(registry.cancel)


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


class Client(_Operations):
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


class AsyncClient(_Operations):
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
