import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from zipfile import ZipFile

import numpy as np
import psutil
import pytest
from browser import choose, first_slider, new_page, open_list, samples, settled
from helpers import ROOT, serving
from PIL import Image
from playwright.sync_api import expect

import lab

PAGES = ("Data", "Train", "Generate", "Compare", "Classify", "Lessons")


@pytest.fixture(autouse=True)
def with_demo(workspace, demo, no_job_outlives_its_test):
    shutil.copytree(demo, workspace.demo)


@pytest.fixture
def archive(source, tmp_path):
    return shutil.make_archive(tmp_path / "hull", "zip", source)


def upload(page, archive):
    page.get_by_role("button", name="Import photos").click()
    expect(page.get_by_text("Put each class in a folder")).to_be_visible()
    page.locator("input[type=file]").first.set_input_files(archive)
    expect(page.get_by_text("51 images in 3 classes")).to_be_visible()
    settled(page).get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text(re.compile(r"^51 photos show"))).to_be_visible()


def step(page):
    return page.get_by_test_id("stMetric").filter(has_text="Step").get_by_test_id("stMetricValue")


def test_from_a_zip_to_a_radar_plot(browser, archive):
    with serving() as (address, link):
        page = new_page(browser, link.replace("/?", "/data?"))
        assert "key=" not in settled(page).url
        upload(page, archive)
        page.get_by_role("link", name="Next: train a generator").click()
        choose(page, "Size in pixels", "32")
        page.get_by_role("button", name="Start training").click()
        expect(page.get_by_text("Running", exact=True)).to_be_visible()
        page.reload()
        expect(page.get_by_text("Running", exact=True)).to_be_visible()
        expect(step(page)).not_to_have_text(step(page).inner_text())
        expect(page.get_by_text("Real photo").first).to_be_visible()

    with serving() as (address, _):  # The run outlives the server, and the cookie still holds.
        page.goto(f"{address}/train")
        expect(page.get_by_text("Running", exact=True)).to_be_visible()
        page.locator("[class*=st-key-stop-] button").click()
        expect(page.get_by_role("button", name="Resume")).to_be_visible()

        page.get_by_role("link", name="Next: generate defects").click()
        before = samples(page).get_attribute("src")
        first_slider(settled(page)).press("PageUp")
        expect(samples(page)).not_to_have_attribute("src", before)
        expect(page).to_have_url(re.compile("z1="))
        moved = samples(settled(page)).get_attribute("src")
        page.reload()
        expect(samples(page)).to_have_attribute("src", moved)

        page.get_by_role("link", name="Next: does it help?").click()
        expect(page.get_by_role("combobox", name="Dataset")).to_have_value("hull")
        page.get_by_role("button", name=re.compile("Compare$")).click()
        expect(page.locator(".polar .scatterlayer .trace")).to_have_count(5)
        expect(page.get_by_text(re.compile("^Use .*macro-F1"))).to_be_visible()
        page.context.close()


def test_visitors_are_kept_apart(browser, archive, source, workspace, monkeypatch):
    monkeypatch.setenv("DEFECT_LAB_VISITOR_UPLOAD_MB", "2")
    lab.import_dataset(source, "owners-secret")
    with serving() as (address, _):
        headers = {"X-Forwarded-For": "127.0.0.1", "X-Real-IP": "127.0.0.1"}
        ann = new_page(
            browser, f"{address}/data?key=wrong&dataset=owners-secret", extra_http_headers=headers
        )
        expect(settled(ann).get_by_text("You are a visitor")).to_be_visible()
        expect(ann.get_by_text("that you asked for, owners-secret, is not here")).to_be_visible()
        expect(ann.get_by_text("Path on this computer")).to_have_count(0)
        upload(ann, archive)
        ann.reload()
        expect(ann.get_by_text(re.compile(r"^51 photos show"))).to_be_visible()

        bob = settled(new_page(browser, f"{address}/data?dataset=hull"))
        open_list(bob, "Dataset")
        expect(bob.get_by_role("option")).to_have_text(["simulated-coating"])
        assert "51 photos" not in bob.inner_text("body")
        with pytest.raises(HTTPError, match="413"):
            urlopen(
                Request(
                    f"{address}/_stcore/upload_file/a/b",
                    b"",
                    {"Content-Length": "9999999"},
                    method="PUT",
                )
            )
        ann.context.close(), bob.context.close()
    assert workspace.names("dataset") == ["owners-secret", "simulated-coating"]


def test_names_stay_text(browser, source):
    name = "![x](/x.png) <b>b</b> :red[r] www.a.org *i*"
    lab.import_dataset(source, "odd")
    lab.edit_dataset("odd", lab.Edit(action="rename", old="Pinholing", label=name))
    with serving() as (_, link):
        page = settled(new_page(browser, link.replace("/?", "/data?")))
        note = page.get_by_text("Too few specimens")
        assert name in note.inner_text().replace("\u2060", "")
        assert note.locator("*").count() == 0
        expect(page.locator(".ytick").filter(has_text=name)).to_have_count(1)
        page.context.close()


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_outside_the_checkout(browser, source, tmp_path, origin):
    """Into an empty environment that borrows only the dependencies from this one."""
    clone, environment = tmp_path / "clone", tmp_path / "environment"
    shutil.copytree(
        ROOT, clone, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__")
    )
    if origin == "wheel":
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, clone],
            check=True,
        )
        target = next(tmp_path.glob("*.whl"))
    else:
        for words in (
            "init -q",
            "add .",
            "-c user.name=test -c user.email=test@example.org commit -qm all",
        ):
            subprocess.run(["git", *words.split()], cwd=clone, check=True)
        target = f"git+{clone.as_uri()}"
    venv.create(environment)
    paths = sysconfig.get_paths("venv", {"base": environment})
    python = shutil.which("python", path=paths["scripts"])
    with open(f"{paths['purelib']}/borrowed.pth", "w") as file:
        file.write(sysconfig.get_path("purelib"))
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "--no-deps", "--ignore-installed", target],
        check=True,
    )
    shutil.rmtree(clone, ignore_errors=True)
    program, env = (
        shutil.which("defect-lab", path=paths["scripts"]),
        os.environ | {"PYTHONPATH": ""},
    )
    located = subprocess.check_output(
        [python, "-c", "import lab; print(lab.__file__)"], cwd=tmp_path, env=env, text=True
    )
    assert located.startswith(str(environment))
    if origin == "git":  # pip builds the same wheel from it, and that one is used below.
        assert (Path(located.strip()).parent / "_bundled" / "app.py").exists()
        return

    env["DEFECT_LAB_HOME"] = str(tmp_path / "new")
    for words in (
        f"import {source} --name paint",
        "train paint --run g --size 32 --steps 2",
        "compare paint --augmenters none --classifiers knn --out compared",
    ):
        subprocess.run([program, *words.split()], cwd=tmp_path, env=env, check=True)
    assert (tmp_path / "compared/report.html").exists()

    with serving([program, "app"], tmp_path, env) as (address, link):
        port = int(address.rpartition(":")[2])
        listening = [
            c.laddr.ip
            for c in psutil.net_connections()
            if c.status == "LISTEN" and c.laddr.port == port
        ]
        assert listening == ["127.0.0.1"]
        page, requests = new_page(browser, link.replace("/?", "/generate?")), []
        page.on("request", lambda request: requests.append(request.url))
        expect(samples(page)).to_be_visible()
        for title in PAGES:
            page.get_by_role("link", name=title).first.click()
            expect(page.get_by_role("heading", level=1)).to_have_text(title)
            settled(page)
        page.get_by_role("link", name="Home").click()
        expect(page.get_by_text("Drawn just now")).to_be_visible()
        assert [
            url for url in requests if url.startswith("http") and not url.startswith(address)
        ] == []
        page.context.close()


def test_a_click_grafts_a_defect_onto_an_uploaded_photo(browser, tmp_path):
    Image.new("RGB", (1200, 800), (60, 110, 190)).save(tmp_path / "hull.png")
    with serving() as (address, _):
        page = new_page(browser, f"{address}/generate?tool=On+your+photo&class=Delamination")
        photo = page.get_by_alt_text("Your photo")
        before = photo.get_attribute("src")
        page.get_by_role("button", name="Upload").click()
        page.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(
            tmp_path / "hull.png"
        )
        expect(photo).not_to_have_attribute("src", before)
        page.keyboard.press("Escape")
        frame = settled(page) and photo.bounding_box()
        photo.click(position={"x": 0.25 * frame["width"], "y": 0.5 * frame["height"]})
        expect(page).to_have_url(re.compile(r"x=0\.2[45]"))
        with page.expect_download() as download:
            settled(page).get_by_role("button", name="Save photo and mask").click()
        with ZipFile(download.value.path()) as archive:
            image, mask = (
                np.asarray(Image.open(archive.open(name))) for name in archive.namelist()
            )
    assert image.shape == (800, 1200, 3) and (image[:, 700:] == (60, 110, 190)).all()
    assert np.argwhere(mask).mean(0) == pytest.approx((400, 300), abs=60)
    assert np.median(image[mask > 0, 2]) < 130


def test_each_pages_main_picture_is_in_view_on_a_projector(browser):
    main = {
        "": "[data-testid=stImage] img",
        "data": "[data-testid=stImage] img",
        "train": "[data-testid=stImage] img",
        "generate": ".st-key-samples img",
        "compare": ".st-key-radar",
        "lessons": "[data-testid=stMain] h3",
    }
    with serving() as (address, link):
        page = new_page(browser, link, viewport={"width": 1280, "height": 720})
        for name, selector in main.items():
            page.goto(f"{address}/{name}")
            expect(settled(page).locator(selector).first).to_be_in_viewport(ratio=0.95)
        page.context.close()
