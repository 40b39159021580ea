import csv
import io
import json
from datetime import datetime, timedelta

import polars as pl
import pytest
from typer.testing import CliRunner

from riata.cli import app
from tests.support.checkout import DIABETES
from tests.support.shops import as_csv, shops


@pytest.fixture
def riata(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = CliRunner(env={"RIATA_URL": server.url, "COLUMNS": "200"})

    def run(*arguments, status=0, **options):
        result = runner.invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    return run


def test_options_add_to_a_spec(riata):
    spec = '{"type": "ridge", "alpha": 5, "standardize": false}'
    options = "--target", "progression", "--alpha", 2, "--holdout", 0.2, "--name", "cli-ridge"
    model = json.loads(riata("train", DIABETES, "--spec", spec, *options, "--json").stdout)
    assert (model["alpha"], model["spec"]["standardize"]) == (2, False)
    assert model["metrics"]["holdout"]["rows"] == 89
    assert "cli-ridge:1" in riata("models", "--name", "cli-ridge").stdout
    assert json.loads(riata("models", "cli-ridge", "--json").stdout) == model


def test_options_add_curves_and_pairs(riata):
    options = "--spline", "bmi", "--interaction", "age*sex", "--date-parts", "--missing-indicators"
    shown = riata("train", DIABETES, "--target", "progression", "--type", "ols", *options, "--json")
    model = json.loads(shown.stdout)
    assert "age*sex" in model["coefficients"]
    assert any(term.startswith("bmi[") for term in model["coefficients"])
    assert model["spec"]["date_parts"] is model["spec"]["missing_indicators"] is True


def test_predictions_are_the_same_in_every_format(riata, service, model):
    expected = service.predict(model["id"], DIABETES)["predictions"]
    command = "predict", model["id"], DIABETES
    assert json.loads(riata(*command, "--json").stdout)["predictions"] == expected
    _, *rows = csv.reader(io.StringIO(riata(*command).stdout))
    assert [float(row[0]) for row in rows] == expected
    riata(*command, "--output", "out.parquet")
    assert pl.read_parquet("out.parquet").to_series().to_list() == expected
    riata(*command, "--output", "out.arrows")
    assert pl.read_ipc_stream("out.arrows").to_series().to_list() == expected


def test_warnings_reach_standard_error_beside_a_file(riata, model):
    header = DIABETES.read_text().splitlines()[0]
    result = riata("predict", model["id"], "-", input=f"{header}\n{','.join(['9999'] * 11)}\n")
    assert "Warning" in result.stderr
    assert len(result.stdout.splitlines()) == 2


def test_score_shows_the_metrics(riata, model):
    assert f"{model['metrics']['train']['r2']:.6g}" in riata("score", model["id"], DIABETES).stdout


def test_names_are_shown_as_text(riata, tmp_path):
    rows = [{"[/bold] :smile:": x, "a\x1b[2Jb": x * x, "y": x + x % 2} for x in range(9)]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    shown = riata("train", "rows.json", "--target", "y", "--type", "ols").stdout
    assert "[/bold] :smile:" in shown
    assert r"a\x1b[2Jb" in shown
    assert "[/red]" in riata("train", "rows.json", "--target", "[/red]", status=1).stderr


def test_reading_overrides_reach_the_service(riata):
    options = "--target", "y", "--type", "ols", "--read", "na_values=-1", "--read", "na_values=-2"
    result = riata("train", "-", *options, "--json", input="x,y\n1,2\n2,5\n3,-1\n4,-2\n5,9\n")
    assert json.loads(result.stdout)["rows"]["no_target"] == 2


def test_a_failure_is_a_message_and_a_status(riata, model):
    assert json.loads(riata("models", "absent", "--json", status=1).stdout)["status"] == 404
    assert "absent.csv" in riata("score", model["id"], "absent.csv", status=1).stderr


def test_a_file_is_replaced_only_when_named(riata, model, tmp_path):
    path = tmp_path / json.loads(riata("export", model["id"], "--json").stdout)["path"]
    path.write_text("mine")
    assert "exists" in riata("export", model["id"], status=1).stderr
    assert path.read_text() == "mine"
    riata("export", model["id"], "--output", path)
    assert json.loads(path.read_text())


def test_the_report_is_saved_as_a_page(riata, model, tmp_path):
    riata("report", model["id"], "--output", "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<svg" in page or "data:image" in page
    assert "progression" in page


def test_effects_are_listed_and_a_plot_is_saved(riata, model, tmp_path):
    first = json.loads(riata("effects", model["id"], "--top", 2, "--json").stdout)["effects"][0]
    assert first["name"] in riata("effects", model["id"], "--top", 1).stdout
    riata("plot", model["id"], "effects", "--option", "top=3", "--output", "effects.svg")
    assert (tmp_path / "effects.svg").read_text("utf-8").count(">effect<") == 3


def test_sql_is_exported_for_the_table_that_is_named(riata, model, tmp_path):
    place = ["--schema", "sales", "--table", "flats", "--dialect", "sqlite"]
    riata("export", model["id"], "--format", "sql", *place, "--output", tmp_path / "model.sql")
    assert (tmp_path / "model.sql").read_text().endswith('FROM "sales"."flats" AS t;\n')


def test_drift_and_stored_models_are_checked_from_a_file(riata, service, tmp_path):
    (moved := tmp_path / "moved.csv").write_bytes(
        as_csv(shops(1, 300).with_columns(pl.col("area") + 9))
    )
    ids = [
        service.train(shops(0, 300), {"type": "ols", "target": "y", "features": features})["id"]
        for features in (["area"], ["area", "age", "town"])
    ]
    assert "In 300 rows, 1 of 3 features drifted." in riata("drift", ids[1], moved).stdout
    assert "no rows" in riata("drift", ids[1], "--check").stdout
    service.predict(ids[1], moved)
    riata("drift", ids[1], "--since", "2020-01-01", "--check", "--plot", "drift.png", status=3)
    assert (tmp_path / "drift.png").read_bytes().startswith(b"\x89PNG")
    assert service.drift(ids[1], since=datetime.now() + timedelta(seconds=1))["rows"] == 0
    ranked = json.loads(riata("compare", moved, *(f"--model={id}" for id in ids), "--json").stdout)
    assert [entry["model"] for entry in ranked["models"]] == ids[::-1]


def test_a_comparison_is_made_listed_saved_and_deleted(riata, tmp_path):
    dataset = json.loads(riata("upload", DIABETES, "--json").stdout)["id"]
    specs = "--spec", '{"type": "lasso", "alpha": 30}', "--spec", '{"type": "ols"}'
    made = json.loads(riata("compare", dataset, "--target", "progression", *specs, "--json").stdout)
    assert made["id"] in riata("comparisons").stdout
    assert "2: ols" in riata("comparisons", made["id"], "--report", "page.html").stdout
    assert "The best is #1 ols" in (tmp_path / "page.html").read_text("utf-8")
    riata("comparisons", made["id"], "--delete")
    assert made["id"] not in riata("comparisons").stdout


def test_predict_and_score_take_a_threshold(riata):
    riata("train", DIABETES, "--type", "ridge-classifier", "--target", "sex", "--name", "cli-sex")
    asked = "cli-sex", DIABETES, "--threshold", 0, "--json"
    assert len(set(json.loads(riata("predict", *asked).stdout)["predictions"])) == 1
    assert json.loads(riata("score", *asked).stdout)["recall"] == 1


def test_the_list_of_models_never_shows_the_training_fit(riata):
    command = "train", DIABETES, "--target", "progression", "--type", "ols", "--name", "cli-judged"
    plain = json.loads(riata(*command, "--json").stdout)
    held = json.loads(riata(*command, "--holdout", 0.25, "--json").stdout)
    shown = riata("models", "--name", "cli-judged").stdout
    assert f"holdout R² {held['metrics']['holdout']['r2']:.4g}" in shown
    assert f"{plain['metrics']['train']['r2']:.4g}" not in shown


def test_a_target_of_labels_needs_no_type_or_family(riata):
    rows = "".join(f"{x},{'no' if x % 3 and x < 30 else 'yes'}\n" for x in range(40))
    model = riata("train", "-", "--target", "sold", "--json", input=f"x,sold\n{rows}").stdout
    assert json.loads(model)["classes"] == ["no", "yes"]


def test_datasets_are_listed_by_name_and_freed_by_pruning(riata):
    dataset = riata("upload", DIABETES, "--name", "cli-patients").stdout.strip()
    riata("train", "--dataset", dataset, "--target", "bp", "--type", "ols", "--name", "cli-old")
    lines = DIABETES.read_text().splitlines(keepends=True)
    for rows in (lines[1:4], lines[4:7]):
        shown = riata("refresh", "cli-old", "-", input="".join([lines[0], *rows])).stdout
    assert "as a refresh of cli-old:2" in shown
    riata("alias", "cli-old", "live", 3)
    assert json.loads(riata("alias", "cli-old", "live", "--json").stdout)[0]["version"] == 3
    assert "Deleted versions: 2, 1" in riata("prune", "cli-old", "--keep", 1).stdout
    left = json.loads(riata("datasets", "--name", "cli-patients", "--json").stdout)
    assert [(each["rows"], each["filename"]) for each in left] == [
        (448, None),
        (442, "diabetes.csv"),
    ]
    assert "progression" in riata("datasets", dataset).stdout
    riata("datasets", dataset, "--delete")
    assert dataset not in riata("datasets").stdout


def test_inference_shows_clustered_errors_in_place_of_the_classical_ones(riata, service):
    model = service.train(DIABETES, {"type": "glm", "target": "progression", "family": "gamma"})
    record = service.inference(model["id"], cluster="age")["coefficients"]["bmi"]
    shown = riata("inference", model["id"], "--cluster", "age").stdout.splitlines()
    [figures] = [line.split()[1:4] for line in shown if line.split()[:1] == ["bmi"]]
    expected = [record["estimate"], record["rate_ratio"], record["clustered"]["standard_error"]]
    assert list(map(float, figures)) == pytest.approx(expected, rel=1e-4)
