import shutil

import pytest
from helpers import PATIENCE, ROOT, put, wait_until
from streamlit.testing.v1 import AppTest

import lab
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
    app = AppTest.from_file(ROOT / f"pages/{page}.py", default_timeout=PATIENCE)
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


def test_the_audit_finds_a_resized_copy_and_keeps_the_one_that_is_chosen(workspace, tmp_path):
    photos = put(tmp_path / "in", [f"{name}/{n}.png" for name in "ab" for n in range(3)])
    photos["a/0.png"].resize((32, 32)).save(tmp_path / "in/a/small.jpg", quality=90)
    lab.import_dataset(tmp_path / "in", "set")
    app = visit("data", workspace, section="Audit", finding="Near duplicates")
    press(app, "Keep this one")
    assert len(table := open_dataset("set", workspace).table) == 6 and "a/0.png" in set(
        table.source
    )


def test_the_audit_keeps_its_page_after_an_exclusion(workspace, tmp_path):
    put(tmp_path / "in", [f"a/{n:02}.png" for n in range(25)])
    dataset = lab.import_dataset(tmp_path / "in", "set")
    app = visit("data", workspace, section="Audit", finding="All photos")
    app.session_state[f"all-a-{dataset.id}-3"] = 2
    for excluded in (1, 2):  # The first leaves two pages of three.
        press(app.run(), "Exclude")
        rows = open_dataset("set", workspace).all_rows
        assert rows.source[rows.excluded].tolist() == [f"a/{12 + n}.png" for n in range(excluded)]


def test_the_training_form_keeps_a_name_and_refuses_a_total_that_is_spent(paint, workspace):
    app = visit("train", workspace)
    app.text_input(key="run-name").set_value("mine").run()
    next(box for box in app.selectbox if box.label == "Model").set_value("gan").run()
    assert app.text_input(key="run-name").value == "mine"
    next(box for box in app.number_input if box.label == "Steps").set_value(12).run()
    assert "12 steps" in app.warning[0].value and "Go on" not in [b.label for b in app.button]


def test_normal_limits_are_notes(paint, workspace, tmp_path):
    lab.train("paint", "blurry", model="vae", size=32, width=8, steps=1)
    lab.export_run("quick", tmp_path / "run.safetensors")
    lab.import_run(tmp_path / "run.safetensors", "guest")
    for run, tool in (
        ("blurry", "Defect and surface"),
        ("blurry", "Download"),
        ("guest", "Quality"),
    ):
        app = visit("generate", workspace, run=run, tool=tool)
        assert app.info and not app.error
    assert "Generate can still sample it" in visit("train", workspace, run="guest").info[0].value


def test_home_says_where_the_dataset_stands(paint, workspace, demo):
    shutil.copytree(demo, workspace.demo)
    said = " ".join(block.value for block in visit("home", workspace).markdown).replace("\\", "")
    assert "paint has 51 photos in 3 classes. The rarest, Pinholing, has 7." in said


def fragment_whose_item_has_gone(name):
    """A fragment reruns alone, so the page's own handler is not around it."""
    import lab
    from lab.ui import classifying, compare_results, studio

    class Gone:
        def __getattr__(self, attribute):
            raise lab.LabError("It has gone")

    fragments = {
        "picture": studio._picture,
        "escapes": classifying._escapes,
        "grid": compare_results.growing_grid,
    }
    fragments[name](Gone(), Gone())


@pytest.mark.parametrize("name", ["picture", "escapes", "grid"])
def test_a_fragment_shows_an_expected_error_as_a_message(name):
    app = AppTest.from_function(
        fragment_whose_item_has_gone, args=(name,), default_timeout=PATIENCE
    ).run()
    assert not app.exception
    assert "It has gone" in app.error[0].value
