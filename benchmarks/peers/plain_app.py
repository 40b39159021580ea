"""The app that one would write in an afternoon: FastAPI, pandas and scikit-learn."""

import json
import uuid
from typing import Annotated, Any

import joblib
import pandas as pd
from fastapi import FastAPI, Form, UploadFile
from pydantic import BaseModel
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

app = FastAPI()
models: dict[str, Pipeline] = {}


class Rows(BaseModel):
    rows: list[Any]


@app.post("/models")
def train(file: UploadFile, spec: Annotated[str, Form()]) -> dict[str, Any]:
    asked, table = json.loads(spec), pd.read_csv(file.file)
    y = table.pop(asked["target"])
    scaler, model = StandardScaler(), LinearRegression() if asked["type"] == "ols" else LassoCV()
    name = uuid.uuid4().hex
    models[name] = make_pipeline(scaler, model).fit(table, y)
    joblib.dump(models[name], f"{name}.joblib")
    coefficients = dict(zip(table.columns, (model.coef_ / scaler.scale_).tolist(), strict=True))
    return {"id": name, "alpha": getattr(model, "alpha_", None), "coefficients": coefficients}


@app.post("/models/{name}/predict")
async def predict(name: str, body: Rows) -> dict[str, list[float]]:
    table = pd.DataFrame(body.rows, columns=models[name].feature_names_in_)
    return {"predictions": models[name].predict(table).tolist()}
