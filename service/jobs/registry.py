"""The registry of tasks, which lets the HTTP process ask a worker for one with checked types."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar

if TYPE_CHECKING:
    from service.jobs.context import TaskContext

P = ParamSpec("P")
T = TypeVar("T")

_FUNCTIONS: dict[str, Callable[..., Any]] = {}


@dataclass(frozen=True)
class Task(Generic[T]):
    """A call of a registered function that has yet to be made. Its result is a `T`."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    writes: bool  # whether it stores artefacts, which must be swept if it fails

    def run(self, context: "TaskContext") -> T:
        return _FUNCTIONS[self.name](context, *self.args, **self.kwargs)


def task(
    writes: bool = False,
) -> Callable[[Callable[Concatenate["TaskContext", P], T]], Callable[P, Task[T]]]:
    """Registers a function. Called without its context, it then gives a `Task` for a worker."""

    def register(function: Callable[Concatenate["TaskContext", P], T]) -> Callable[P, Task[T]]:
        _FUNCTIONS[name := f"{function.__module__}.{function.__name__}"] = function
        return lambda *args, **kwargs: Task(name, args, kwargs, writes)

    return register
