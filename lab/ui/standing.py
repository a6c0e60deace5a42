"""The Home page's account of where a dataset stands."""

import streamlit as st

from lab.data.dataset import Dataset
from lab.items import RESULT_KINDS
from lab.ui.session import next_step, text
from lab.wording import counted
from lab.workspace import Workspace

PURPOSES = {
    "data": "Import photos, check them, and split them by specimen.",
    "train": "Teach a generator what each defect looks like.",
    "generate": "Steer it with sliders, and download images.",
    "compare": "Find out whether those images help a classifier.",
    "classify": "Find the defects in new photos, and see what gets missed.",
}
PAGE_OF = {"run": "train", "comparison": "compare", "classifier": "classify"}


def show_standing(dataset: Dataset | None, workspace: Workspace) -> None:
    counts = (
        {kind: len(workspace.items(kind, dataset.id)) for kind in RESULT_KINDS} if dataset else {}
    )
    states = {PAGE_OF[kind]: counted(n, kind) if n else "Not yet" for kind, n in counts.items()}
    if dataset:
        sizes = dataset.counts.sum(axis=1)
        photos = counted(dataset.table.photo.nunique(), "photo")
        states |= {"data": photos, "generate": "Ready" if counts["run"] else "Not yet"}
        rarest = f" The rarest, {sizes.idxmin()}, has {sizes.min():,}." if len(sizes) > 1 else ""
        summary = f"{dataset.name} has {photos} in {counted(len(sizes), 'class')}.{rarest}"
        st.container(key="headline").markdown(text(summary))
    _next(dataset, counts, workspace)
    with st.grid(min_column_width=200, border=True):
        for number, (page, purpose) in enumerate(PURPOSES.items(), 1):
            with st.container(gap="xsmall"):
                icon = f":material/counter_{number}:"
                st.page_link(f"pages/{page}.py", label=f"**{page.title()}**", icon=icon)
                st.markdown(f"**{states[page]}.** {purpose}" if states else purpose)


def _next(dataset: Dataset | None, counts: dict, workspace: Workspace) -> None:
    if not dataset or not workspace.owns(dataset.item):
        next_step("data", "**Next: import your own photos**", form="Import photos")
    elif not counts["classifier"]:
        next_step("classify", "**Next: fit a classifier.** It needs no generator.")
    elif not dataset.has_places:
        next_step(
            "data",
            "**Next: mark a few defects**, so that the lab learns where they are.",
            section="Mark",
        )
    elif not counts["run"]:
        next_step("train", "**Next: train a generator**")
    elif not counts["comparison"]:
        next_step("compare", "**Next: find out whether its images help**")
    else:
        next_step("classify", "**Next: classify new photos**")
