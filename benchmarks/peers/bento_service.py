"""model.joblib behind BentoML."""

import bentoml
import joblib
import numpy as np


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Model:
    def __init__(self) -> None:
        self.model = joblib.load("model.joblib")

    @bentoml.api
    async def predict(self, rows: np.ndarray) -> dict:
        return {"predictions": self.model.predict(rows).tolist()}
