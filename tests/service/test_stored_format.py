"""What is stored has names of its own, which no rename in the code can change."""

import dataclasses
import re

import pytest

from service.errors import Unavailable
from service.model import state as model_state
from service.model.predictor import PREDICTOR
from service.storage import packing
from service.storage.records import Record
from service.training.incremental import state as statistics_state
from tests.support.calls import make_csv, train


def records_in(*values):
    for value in values:
        if isinstance(value, Record):
            yield value
            yield from records_in(*(codec for _, codec in value.fields.values()))


RECORDS = list(
    dict.fromkeys(
        records_in(PREDICTOR, *vars(model_state).values(), *vars(statistics_state).values())
    )
)


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.kind.__name__)
def test_every_field_has_a_stored_name(record):
    stored = [attribute for attribute, _ in record.fields.values()]
    assert sorted(stored) == sorted(field.name for field in dataclasses.fields(record.kind))


def test_a_file_outlives_a_rename_and_a_new_field():
    before = dataclasses.make_dataclass("Before", ["pull"])
    after = dataclasses.make_dataclass("After", ["violation", ("limit", int, 7)])
    stored = Record(before, kkt="pull").dump(before(0.5))
    assert Record(after, kkt="violation", limit="limit").load(stored) == after(0.5, 7)


def test_no_stored_file_names_a_module_of_the_code(client, server):
    model = train(client, make_csv(), type="lasso-cv")["id"]
    for path in ("coef-path", "inference", "plots/residuals", "report"):
        client.get(f"/models/{model}/{path}").raise_for_status()
    files = list(server.data_dir.rglob("*.joblib"))
    assert len(files) > 4
    module = re.compile(rb"(service|solvers|api_schemas)\.\w+")
    assert [file for file in files if module.search(file.read_bytes())] == []


def test_a_file_of_a_later_format_is_refused_with_advice():
    with pytest.raises(Unavailable, match="Upgrade the service"):
        packing.unpack(packing.pack(format=packing.FORMAT + 1))
