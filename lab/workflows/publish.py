"""Show something to a shared lab's visitors."""

from lab.items import PUBLISHED, Kind
from lab.workflows.base import workflow
from lab.workspace import DEFAULT, Workspace


@workflow
def publish(
    kind: Kind, name: str, *, published: bool = True, workspace: Workspace = DEFAULT
) -> None:
    """Real photos show only where their dataset is published too."""
    marker = workspace.writable(kind, name).folder / PUBLISHED
    if kind == "run" and published:
        from lab.generators.runs import open_run
        from lab.workflows.share_run import check_shareable

        check_shareable(open_run(name, workspace))
    marker.touch() if published else marker.unlink(missing_ok=True)
