"""The `riata` command."""

import typer

from riata.cli import (
    comparing,
    datasets,
    drift,
    explaining,
    growing,
    inference,
    jobs,
    predicting,
    registry,
    training,
    versions,
)

app = typer.Typer(
    help="Train, store and serve exact linear models. An API key is read from RIATA_API_KEY.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    training.train,
    comparing.compare,
    comparing.comparisons,
    growing.upload,
    growing.append,
    growing.refresh,
    predicting.predict,
    predicting.score,
    drift.drift,
    registry.models,
    inference.inference,
    registry.report,
    explaining.effects,
    explaining.plot,
    registry.export,
    versions.alias,
    versions.delete,
    versions.prune,
    datasets.datasets,
    jobs.jobs,
    jobs.cancel,
):
    app.command()(command)
