import shutil

import pytest
from helpers import ROOT, wait_until
from streamlit.testing.v1 import AppTest

from lab.data.dataset import open_dataset
from lab.jobs.queue import jobs_of
from lab.sharing import owner_secret

TABS = {
    "data": ("section", ["Photos", "Audit", "Mark", "Split", "Rebalance", "Add photos"]),
    "train": ("", [""]),
    "generate": (
        "tool",
        [
            "Steer",
            "Finished",
            "On your photo",
            "Morph",
            "From a photo",
            "Defect and surface",
            "Quality",
            "Download",
        ],
    ),
    "compare": ("view", ["Scores", "Confusion", "By class", "Learning", "Map", "Keep"]),
    "classify": ("part", ["New photos", "Model card", "Mistakes", "Export"]),
    "lessons": (
        "lesson",
        [
            "Accuracy hides rare classes",
            "A random split flatters",
            "Ghosts and blur",
            "Does it only copy?",
            "The paper's two phases",
            "Make it long-tailed",
        ],
    ),
    "home": ("", [""]),
}


@pytest.fixture(autouse=True)
def links_need_no_navigation(monkeypatch):
    monkeypatch.setattr("streamlit.page_link", lambda page, **_: (ROOT / page).stat())


def visit(page, workspace, owner=True, **state):
    app = AppTest.from_file(ROOT / f"pages/{page}.py", default_timeout=60)
    app.query_params.update(state | ({"key": owner_secret(workspace)} if owner else {}))
    assert not app.run().exception, app.exception
    return app


def press(app, label):
    next(button for button in app.button if button.label.startswith(label)).click().run()
    assert not app.exception, app.exception


@pytest.mark.parametrize("page", ["data", "train", "generate", "compare", "classify"])
def test_an_empty_page_says_what_to_do(workspace, page):
    assert visit(page, workspace).info


@pytest.mark.parametrize("page", TABS)
def test_every_tab_shows_the_demo_offline_to_a_visitor(workspace, demo, offline, page):
    shutil.copytree(demo, workspace.demo)
    key, tabs = TABS[page]
    for tab in tabs:
        app = visit(page, workspace, owner=False, **{key: tab} if key else {})
        assert not app.error
        assert not tab or [t.label for t in app.tabs if t.children] == [tab]
        assert "visitor" in app.caption[0].value


@pytest.mark.parametrize("page", ["classify", "lessons"])
def test_every_tab_shows_the_owners_work(sorter, workspace, page):
    key, tabs = TABS[page]
    for tab in tabs:
        app = visit(page, workspace, **{key: tab})
        assert not app.error
        assert [t.label for t in app.tabs if t.children] == [tab]


def test_an_edit_is_one_click_marks_older_results_and_undoes(sorter, workspace):
    app = visit("data", workspace, section="Audit", finding="All photos")
    press(app, "Exclude")
    assert len(open_dataset("paint", workspace).table) == 50
    for page in ("train", "classify"):
        assert "before the dataset's latest change" in visit(page, workspace).warning[0].value
    press(app, "Undo")
    assert not visit("train", workspace).warning


def test_classifying_a_folder(sorter, workspace, source):
    app = visit("classify", workspace)
    app.button_group(key="classify-way").set_value("Path on this computer").run()
    app.text_input[-1].set_value(str(source / "Pinholing")).run()
    press(app, "Classify")
    wait_until(lambda: not any(job.is_active for job in jobs_of(workspace)))
    app = visit("classify", workspace)  # The calls are there for a new tab too.
    assert app.dataframe[0].value.label.tolist() == ["Pinholing"] * 7


@pytest.mark.parametrize(
    ("email", "verified", "owner"),
    [
        ("Ann@example.org", True, True),
        ("ann@example.org", False, False),
        ("bob@example.org", True, False),
    ],
)
def test_only_a_listed_and_verified_account_owns(workspace, monkeypatch, email, verified, owner):
    monkeypatch.setenv("DEFECT_LAB_OWNERS", "ann@example.org")
    monkeypatch.setattr(
        "streamlit.user", {"is_logged_in": True, "email": email, "email_verified": verified}
    )
    assert (
        any("visitor" in caption.value for caption in visit("data", workspace, owner=False).caption)
        != owner
    )
