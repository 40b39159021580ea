"""Answers as JSON, CSV, Parquet or Arrow, written a batch at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, Literal

import numpy as np
import orjson
import polars as pl

from service.model.batches import Batch
from service.serving.answers import Answer, Answerer
from service.serving.spooling import MEMORY_BYTES, Spool, chunks_of, collect
from service.terms.categorical import label
from service.terms.encoding import distinct_names

Format = Literal["json", "csv", "parquet", "arrow"]

_dumps = partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY)
_END_OF_ARROW_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_BY_FEATURE = ("contributions", "odds_ratios", "rate_ratios", "hazard_ratios")
_HEADINGS = {
    "predictions": "prediction",
    "scores": "score",
    "probabilities": "probability",
    **{key: key.removesuffix("s") for key in _BY_FEATURE},
}


def arrow_bytes(answerer: Answerer, batch: Batch) -> bytes:
    """Answers, as Arrow, a batch that is small enough to keep in memory."""
    return b"".join(_arrow_chunks(answerer, answerer.answers((batch,)), None))


def json_bytes(answerer: Answerer, batch: Batch) -> bytes:
    """Answers, as JSON, a batch that is small enough to keep in memory."""
    answers = list(answerer.answers((batch,)))
    if len(answers) == 1:
        fields = {key: _json_rows(answerer, key, values) for key, values in answers[0].items()}
        return _dumps(fields | _json_tail(answerer))
    return b"".join(_json_chunks(answerer, answers, None))


def write(answerer: Answerer, batches: Iterable[Batch], format: Format, path: Path) -> bytes | Path:
    """Gives the answer, or `path` if it was too long to keep in memory."""
    return collect(_WRITERS[format](answerer, answerer.answers(batches), path), path)


def _json_chunks(
    answerer: Answerer, answers: Iterable[Answer], path: Path | None
) -> Iterator[bytes]:
    """Each batch adds to every array of the response, so each array waits in its own spool."""
    arrays = defaultdict(lambda: Spool(path), predictions=Spool(path))
    for answer in answers:
        for key, values in answer.items():
            arrays[key].add(_dumps(_json_rows(answerer, key, values))[1:-1])
    yield b"{"
    for key, array in arrays.items():
        yield from chain([b'"%b":[' % key.encode()], array, [b"],"])
    yield _dumps(_json_tail(answerer))[1:]


def _csv_chunks(answerer: Answerer, answers: Iterable[Answer], _: Path) -> Iterator[bytes]:
    for place, frame in enumerate(map(pl.DataFrame, _tables(answerer, answers))):
        yield _inert(frame).write_csv(include_header=not place, quote_style="non_numeric").encode()


def _parquet_chunks(answerer: Answerer, answers: Iterable[Answer], path: Path) -> Iterator[bytes]:
    from pyarrow.parquet import ParquetWriter  # pyarrow is slow to load

    tables = (pl.DataFrame(columns).to_arrow() for columns in _tables(answerer, answers))
    first = next(tables)
    with SpooledTemporaryFile(MEMORY_BYTES, dir=str(path.parent)) as spool:
        with ParquetWriter(spool, first.schema, compression="zstd", use_dictionary=False) as writer:
            for table in chain([first], tables):
                writer.write_table(table)
        yield from chunks_of(spool)


def _arrow_chunks(answerer: Answerer, answers: Iterable[Answer], _: Path | None) -> Iterator[bytes]:
    """An Arrow stream is the schema, then the record batches, and then a mark for the end."""
    for place, table in enumerate(_tables(answerer, answers)):
        names, columns = tuple(table), list(table.values())
        if all(isinstance(column, np.ndarray) and column.dtype == float for column in columns):
            schema, header = _float_framing(names, len(columns[0]))
            batch = [header, *(column.tobytes() for column in columns)]
        else:
            schema, *batch = _arrow_messages(names, columns)
        yield from batch if place else [schema, *batch]
    yield _END_OF_ARROW_STREAM


def _arrow_messages(names: tuple[str, ...], columns: list[Any]) -> tuple[bytes, bytes]:
    import pyarrow as pa

    # To convert the columns itself, pyarrow would import pandas, if it is installed.
    arrays = [pl.Series(column).to_arrow() for column in columns]
    batch = pa.RecordBatch.from_arrays(arrays, list(names))
    return batch.schema.serialize().to_pybytes(), batch.serialize().to_pybytes()


@lru_cache(32)
def _float_framing(names: tuple[str, ...], rows: int) -> tuple[bytes, bytes]:
    """Gives the schema and the batch's header. Floats follow that header just as they are."""
    schema, batch = _arrow_messages(names, [np.zeros(rows)] * len(names))
    return schema, batch[: len(batch) - 8 * rows * len(names)]


_WRITERS: dict[Format, Callable[[Answerer, Iterable[Answer], Path], Iterator[bytes]]] = {
    "json": _json_chunks,
    "csv": _csv_chunks,
    "parquet": _parquet_chunks,
    "arrow": _arrow_chunks,
}


def _json_rows(answerer: Answerer, key: str, values: Any) -> Any:
    if values.dtype == object:
        return values.tolist()
    values = values[:, 0] if values.shape[1] == 1 and key != "survival" else values
    if key not in _BY_FEATURE or answerer.explainer is None:
        return np.ascontiguousarray(values)
    names, outputs = answerer.explainer.names, answerer.predictor.target.outputs
    if values.ndim == 2:
        return [dict(zip(names, row, strict=True)) for row in values.tolist()]
    return [
        {name: dict(zip(names, each, strict=True)) for name, each in zip(outputs, row, strict=True)}
        for row in values.tolist()
    ]


def _json_tail(answerer: Answerer) -> dict[str, Any]:
    target = answerer.predictor.target
    tail: dict[str, Any] = {}
    if target.classes is not None:
        tail["classes"] = target.classes
    elif len(target.outputs) > 1:
        tail["outputs"] = target.outputs
    if answerer.times:
        tail["times"] = answerer.times
    if answerer.explainer is not None:
        baseline = answerer.explainer.baseline.tolist()
        by_output = dict(zip(target.outputs, baseline, strict=True))
        tail["baseline"] = baseline[0] if len(baseline) == 1 else by_output
    tail["warnings"] = [notice.model_dump() for notice in answerer.notices()]
    return tail


def _tables(answerer: Answerer, answers: Iterable[Answer]) -> Iterator[dict[str, Any]]:
    """Gives each answer as columns by heading, and one empty table if there is no answer.

    Every heading starts with a word of ours, so a spreadsheet takes none for a formula.
    """
    target, explainer = answerer.predictor.target, answerer.explainer
    outputs = [f"_{name}" for name in target.outputs] if len(target.outputs) > 1 else [""]
    table = None
    for answer in answers:
        headings, columns = [], []
        if explainer is not None:
            rows = len(answer["predictions"])
            answer["baseline"] = np.tile(explainer.baseline, (rows, 1))
        for key, values in answer.items():
            endings = [""] if values.dtype == object else outputs
            if key == "probabilities":
                endings = [f"_{label(name)}" for name in target.classes or ()]
            elif key == "survival":
                endings = [f"_{label(time)}" for time in answerer.times or ()]
            elif key in _BY_FEATURE and explainer is not None:
                endings = [f"{output}_{name}" for output in outputs for name in explainer.names]
            headings += [_HEADINGS.get(key, key) + ending for ending in endings]
            columns += (
                [values.tolist()] if values.ndim == 1 else [*values.reshape(len(values), -1).T]
            )
        yield (table := dict(zip(distinct_names(headings), columns, strict=True)))
    if table is None:
        yield {"prediction": np.array(target.classes or [0.0])[:0]}


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """A leading apostrophe stops a spreadsheet from running text. A signed number needs none."""
    if frame.dtypes[0] != pl.String:
        return frame
    text = pl.col("prediction")
    risky = text.str.contains(r"^\s*[=+\-@＝＋－＠]|^[\t\r\n]") & ~text.str.contains(
        r"^[+-][\d.]*$"
    )
    return frame.with_columns(pl.when(risky).then("'" + text).otherwise(text).alias("prediction"))
