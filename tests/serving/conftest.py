"""A seeded table with every kind of column, and ways to train and predict on frames."""

import json

import numpy as np
import pandas as pd
import psycopg
import pytest

from tests.support.calls import body


@pytest.fixture(scope="session")
def houses():
    """Tests must not change it."""
    rng, rows = np.random.default_rng(0), 240
    frame = pd.DataFrame(
        {
            "area": rng.uniform(40, 200, rows).round(1),
            'o\'clock "town"': rng.choice(["St John's", 'the "Quay"', "a\\b", "é; --"], rows),
            "age": rng.integers(0, 80, rows).astype(float),
            "garden": rng.random(rows) < 0.4,
            "sold": pd.date_range("2020-01-01", periods=rows).strftime("%Y-%m-%d"),
            "zone": rng.choice([10.0, 20.0, 30.5], rows),
            "roof": rng.choice(["tile", "slate", "tin"], rows),
        }
    )
    signal = 0.01 * frame.area - 0.005 * frame.age + 0.2 * frame.garden + np.arange(rows) / 900
    signal += 0.3 * (frame.iloc[:, 1] == "St John's") + 0.1 * (frame.zone == 20)
    frame["price"] = np.exp(3 + signal + 0.2 * (frame.roof == "tin") + rng.normal(0, 0.1, rows))
    for name in ("age", "zone", "roof"):
        frame.loc[rng.random(rows) < 0.1, name] = None
    return frame


@pytest.fixture(scope="session")
def database(postgres):
    """A connection to an empty PostgreSQL database. Tests roll their changes back."""
    with psycopg.connect(postgres.new_database(), autocommit=True) as connection:
        yield connection


class Served:
    def __init__(self, client, model):
        self.client, self.model, self.url = client, model, f"/models/{model['id']}"

    def post(self, route, rows, headers=None, **query):
        if isinstance(rows, pd.DataFrame):
            rows = self.records(rows)
        return self.client.post(
            f"{self.url}/{route}", json={"rows": rows}, params=query, headers=headers
        )

    def predict(self, rows, **query):
        return body(self.post("predict", rows, **query))

    def score(self, rows):
        return body(self.post("score", rows))

    def export(self, form, **query):
        response = self.client.get(f"{self.url}/export", params={"format": form, **query})
        assert response.status_code == 200, response.text
        return response.content

    @staticmethod
    def records(frame):
        return frame.astype(object).where(frame.notna(), None).to_dict("records")


@pytest.fixture
def train(client):
    def train(table, **spec):
        file = table.to_csv(index=False) if isinstance(table, pd.DataFrame) else table
        files = {"file": ("table", file)}
        response = client.post("/models", files=files, data={"spec": json.dumps(spec)})
        return Served(client, body(response, 201))

    return train
