"""These commands release, roll back and delete a name's versions."""

from typing import TYPE_CHECKING, Annotated

import typer

from riata.cli import display, shared

if TYPE_CHECKING:
    from riata.types import AliasMove, Pruned

Name = Annotated[str, typer.Argument(help="The models' name.")]


def alias(
    name: Name,
    alias: Annotated[str, typer.Argument(help="The alias, such as production.")],
    version: Annotated[
        int | None,
        typer.Argument(help="The version to point at. Leave it out to see the alias's history."),
    ] = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Move it even to a model with another target or kind of prediction."
        ),
    ] = False,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Point NAME@ALIAS at a version, to release it or to roll back, or list its moves."""
    with shared.connected(url, as_json) as client:
        if version is None:
            return display.show(client.alias_history(name, alias), as_json, _print_moves)
        moved = client.set_alias(name, alias, version, force=force)
    message = f"{name}@{alias} is now version {version}."
    return display.show(moved, as_json, lambda _: display.stdout.print(message))


def delete(model: shared.Reference, url: shared.Url = None) -> None:
    """Delete one model."""
    with shared.connected(url) as client:
        client.delete_model(model)


def prune(
    name: Name,
    keep: Annotated[int, typer.Option(min=1, help="How many of the newest versions stay.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be deleted, and delete nothing.")
    ] = False,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Delete a name's old versions that have no alias, and the appended datasets only they used."""
    with shared.connected(url, as_json) as client:
        display.show(client.prune(name, keep, dry_run=dry_run), as_json, _print_pruned)


def _print_moves(moves: "list[AliasMove]") -> None:
    rows = (
        [display.minute(move["moved_at"]), move["previous_version"], move["version"] or "deleted"]
        for move in moves
    )
    display.print_table(["moved", "from", "to"], rows)


def _print_pruned(pruned: "Pruned") -> None:
    verb = "Would delete" if pruned["dry_run"] else "Deleted"
    for heading, items in (
        (f"{verb} versions", pruned["deleted"]),
        (f"{verb} datasets", pruned["datasets"]),
        ("Kept versions", pruned["kept"]),
    ):
        display.stdout.print(f"{heading}: {', '.join(map(str, items)) or 'none'}", soft_wrap=True)
