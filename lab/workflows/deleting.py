"""Delete an item, bring it back, and empty the trash."""

from lab.errors import LabError
from lab.evaluation.cells import forget_cells
from lab.items import RESULT_KINDS, Item, Kind
from lab.workflows.base import workflow
from lab.workspace import DEFAULT, Workspace


def dependants(item: Item, workspace: Workspace) -> list[Item]:
    """They stay readable without it, but lose its photos or its samples."""
    if item.kind == "dataset":
        return [result for kind in RESULT_KINDS for result in workspace.items(kind, item.id)]
    if item.kind != "run":
        return []
    from lab.evaluation.schema import ComparisonRecord

    return [
        comparison
        for comparison in workspace.items("comparison")
        if (record := ComparisonRecord.cached(comparison.folder / "comparison.json"))
        and item.id in record.runs.values()
    ]


@workflow
def delete(kind: Kind, name: str, *, workspace: Workspace = DEFAULT) -> list[Item]:
    """Move an item to the trash for a week. Returns the results that depended on it."""
    item = workspace.writable(kind, name)
    keys = [file.stem for file in item.folder.glob("cells/*.json")]
    workspace.trash.put(item)
    forget_cells(workspace.home, keys)
    workspace.trash.expire()
    return dependants(item, workspace)


@workflow
def restore(kind: Kind, name: str, *, workspace: Workspace = DEFAULT) -> Item:
    """The latest deleted item of that name, or the one with that id.

    If its name has been taken since, it gets a number. Its results find it again either way.
    """
    if not (item := workspace.trash.get(kind, name)):
        raise LabError(f"The trash holds no {kind} named '{name}'.")
    taken = item.name in workspace.names(kind)
    with workspace.reserving(
        kind, workspace.unused_name(kind, item.name) if taken else item.name
    ) as folder:
        workspace.trash.take_out(item, folder)
    return Item.at(folder, kind)


@workflow
def empty_trash(ids: tuple[str, ...] | None = None, *, workspace: Workspace = DEFAULT) -> int:
    """Destroy everything in the trash, or the items with these ids. Returns how many."""
    items = [deleted.item for deleted in workspace.trash.contents()]
    chosen = [item for item in items if ids is None or item.id in ids]
    for item in chosen:
        workspace.trash.destroy(item)
    return len(chosen)
