import typer

app = typer.Typer()


@app.callback()
def main() -> None:
    """Train, store and serve linear models."""
