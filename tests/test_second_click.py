"""In a real browser: the second click, the second tab, Back, and an item that has gone."""

import re
import shutil

import pytest
from browser import choose, first_slider, new_page, samples, settled
from helpers import put, serving, wait_until
from PIL import Image
from playwright.sync_api import expect
from sources import voc, write

import lab
from lab.data.coating import render
from lab.data.dataset import open_dataset
from lab.jobs.queue import jobs_of


@pytest.fixture
def tab(browser, sorter, workspace, demo, no_job_outlives_its_test):
    """Opens a path in a new tab of the owner's."""
    shutil.copytree(demo, workspace.demo)
    pages = []
    with serving() as (address, link):

        def opened(path):
            path = path.removeprefix(address).lstrip("/")
            key = f"{'&' if '?' in path else '?'}{link.partition('?')[2]}"
            pages.append(new_page(browser, f"{address}/{path}{key}"))
            return settled(pages[-1])

        yield opened
        for page in pages:
            page.context.close()


def button(page, name):
    return page.get_by_role("button", name=re.compile(f"(^| ){re.escape(name)}$"))


def slow_double_click(page, target):
    """The page has redrawn before the second half lands."""
    target.hover()
    for count in (1, 2):
        page.mouse.down(click_count=count), page.mouse.up(click_count=count)
        page.wait_for_timeout(700)
    settled(page)


def shown(page, label):
    return page.get_by_role("combobox", name=label).first


def saved_picture(page):
    with page.expect_download() as download:
        button(page, "Save this picture").click()
    return Image.open(download.value.path()).tobytes()


def test_only_the_named_item_is_deleted_or_published(tab, sorter, workspace):
    with workspace.creating("classifier", "sorter-2", sorter.item.dataset) as folder:
        for file in ("classifier.json", sorter.record.weights):
            shutil.copy(sorter.folder / file, folder)
    lab.publish("classifier", "sorter-2")
    first, second = (tab("classify?classifier=sorter-2") for _ in range(2))
    for page in (first, second):
        button(page, "Hide from visitors").click()
        expect(button(page, "Publish to visitors")).to_be_visible()
    assert not workspace.find("classifier", "sorter-2").is_published
    for page in (first, second):
        button(settled(page), "Delete").click()
    for page in (first, second):
        slow_double_click(page, button(page, "Move sorter-2 to the trash"))
        expect(page.get_by_text("is in the trash")).to_be_visible()
    assert workspace.names("classifier") == ["sorter", "simulated-coating"]
    button(second, "Restore").last.click()
    expect(shown(second, "Classifier")).to_have_value("sorter-2")


def test_a_dataset_that_has_gone_is_never_replaced(tab, workspace, tmp_path):
    fitting, data = tab("classify"), tab("data")
    fitting.get_by_text("New classifier").click()
    button(data, "Delete").dblclick()
    expect(data.get_by_role("dialog")).to_contain_text("classifier 'sorter'")
    button(data, "Move paint to the trash").dblclick()
    expect(data.get_by_text("is in the trash")).to_be_visible()
    put(tmp_path / "other", ["a/1.png", "b/2.png"])
    lab.import_dataset(tmp_path / "other", "paint")

    button(fitting, "Fit").click()
    expect(fitting.get_by_text("is in the trash")).to_be_visible()
    expect(button(settled(fitting), "Refit")).to_have_count(0)
    assert jobs_of(workspace) == []
    choose(fitting, "Dataset", "paint")
    expect(fitting.get_by_text("There is no classifier here yet")).to_be_visible()


def test_a_double_click_edits_once(tab, workspace):
    page = tab("data?section=Audit")
    page.get_by_text("All photos", exact=True).click()
    slow_double_click(page, button(page, "Exclude").first)
    page.get_by_text("Classes", exact=True).click()
    expect(shown(page, "New name")).to_be_visible()
    choose(settled(page), "Class", "Cracking")
    shown(page, "New name").fill("Crack")
    page.keyboard.press("Enter")
    slow_double_click(page, button(page, "Rename"))
    choose(page, "Class", "Crack")
    slow_double_click(page, button(page, "Exclude this class"))
    slow_double_click(page, button(page, "Undo: exclude 13 photos"))
    history = open_dataset("paint", workspace).record.history
    assert list(map(str, history)) == ["exclude 1 photo", "rename Cracking to Crack"]


def test_a_link_a_reload_and_back_bring_the_same_pictures(tab, source):
    page = tab("generate")
    choose(page, "Class", "Pinholing")
    button(page, "Shuffle").click()
    expect(page).not_to_have_url(re.compile(r"seed=0\b"))
    at_rest = saved_picture(settled(page))
    first_slider(page).press("PageUp")
    expect(page).to_have_url(re.compile("z1="))
    assert saved_picture(settled(page)) != at_rest
    link, pictures = settled(page).url, samples(page).get_attribute("src")

    page.get_by_role("link", name="Next: does it help?").click()
    expect(page).to_have_url(re.compile(r"compare\?dataset="))
    lab.train("paint", "newer", size=32, steps=2, width=8)
    lab.import_dataset(source, "newer")
    settled(page).reload()
    expect(shown(page, "Dataset")).to_have_value("paint")
    settled(page).go_back()
    for again in (page, tab(link)):
        expect(samples(again)).to_have_attribute("src", pictures)

    for title in ("4 Compare", "2 Train", "1 Data"):  # The top bar leaves a page by another way.
        page.get_by_role("link", name=title).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(title[2:])
        settled(page).go_back()
        expect(samples(page)).to_have_attribute("src", pictures)
        assert settled(page).url == link

    page.get_by_role("tab", name="Morph").click()
    choose(page, "To class", "Orange skin")
    expect(page).to_have_url(re.compile("to_class=Orange"))
    expect(shown(tab(page.url), "To class")).to_have_value("Orange skin")
    lab.delete("run", "quick"), lab.empty_trash()
    gone = tab(link)
    expect(gone.get_by_text("The run that you asked for is not here")).to_be_visible()
    expect(samples(gone)).to_have_count(0)


def test_a_download_belongs_to_its_item_and_revision(tab):
    lab.train("paint", "other", size=32, steps=2, width=8)
    page = tab("generate?run=quick&tool=Download")
    page.get_by_label("Images for each class").fill("2")
    button(page, "Make the images").click()
    expect(page.get_by_text("Drew 6 images")).to_be_visible()
    expect(button(page, "Download")).to_have_count(1)
    stale = tab(page.url)
    with stale.expect_download():
        button(stale, "Download").click()
    choose(page, "Run", "other")
    expect(button(page, "Download")).to_have_count(0)
    lab.train("paint", "quick", resume=True, steps=13)
    stale.on("download", lambda _: pytest.fail("It was made before the run trained on."))
    button(settled(stale), "Download").click()
    expect(stale.get_by_text("Out of date")).to_be_visible()

    page = tab("classify?part=Export")
    button(page, "Export as ONNX").click()
    expect(button(page, "Download")).to_be_visible()
    button(page, "Refit").click()
    expect(page.get_by_text("Out of date")).to_be_visible()
    expect(button(page, "Download")).to_have_count(0)


def test_a_call_stays_with_the_photo_that_it_was_made_on(tab, workspace, tmp_path):
    (folder := tmp_path / "new").mkdir()
    Image.fromarray(render("Cracking", 0, 30)).save(file := folder / "photo.png")
    page = tab("classify")
    photo = page.locator(".st-key-classified-photo img")
    page.locator("input[type=file]").set_input_files(file)
    classify = page.get_by_role("button", name="Classify", exact=True)
    classify.click()
    expect(page.get_by_text(re.compile(r"^Cracking, \d+% sure"))).to_be_visible()
    for name in ("Model card", "New photos"):
        settled(page).get_by_role("tab", name=name).click()
        expect(photo).to_have_count(int(name == "New photos"))

    settled(page).get_by_text("Classify photos").click()
    page.get_by_text("Path on this computer").click()
    page.get_by_label("Path of a folder").fill(str(folder))
    page.keyboard.press("Enter")
    classify.click()
    expect(page.get_by_text(re.compile("^new · "))).to_be_visible()
    settled(page)
    before = photo.get_attribute("src")
    Image.fromarray(render("Pinholing", 0, 30)).save(file)
    button(page, "Add it to the dataset").click()
    expect(page.get_by_text("has changed or gone since this call")).to_be_visible()
    classify.click()
    expect(page.get_by_text(re.compile(r"^Pinholing, \d+% sure"))).to_be_visible()
    expect(photo).not_to_have_attribute("src", before)
    button(settled(page), "Add it to the dataset").click()
    dataset = wait_until(lambda: len((d := open_dataset("paint", workspace)).table) > 51 and d)
    [added] = dataset.stored(dataset.table.tail(1))
    assert (added.content(), dataset.table.label.iloc[-1]) == (file.read_bytes(), "Pinholing")


def test_the_class_box_empties_and_an_add_of_nothing_says_so(tab, source):
    page = tab("data?section=Add+photos")
    choose(page, "Class", "Cracking")
    page.get_by_role("tabpanel").locator("input[type=file]").set_input_files(
        source / "Cracking/0.png"
    )
    button(page, "Add").click()
    expect(page.get_by_text("Nothing was added; 1 already in the dataset")).to_be_visible()
    expect(page.get_by_text("Done", exact=True)).to_have_count(0)
    expect(shown(page, "Class")).to_have_value("")


def test_the_import_form_shows_marks_follows_the_disk_and_keeps_the_upload(tab, tmp_path):
    source = write(tmp_path / "in", {"a.png": None, "a.xml": voc("rust"), "b.png": None})
    page = tab("data")
    page.get_by_text("Import photos").click()
    expect(page.get_by_text("Put each class in a folder")).to_be_visible()
    page.get_by_text("Path on this computer").first.click()
    page.get_by_label("Path of a folder").fill(str(source))
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 image in 1 class; 1 set aside")).to_be_visible()
    expect(page.locator(".st-key-examples img")).to_have_count(1)
    write(source, {"b.xml": voc("dent")})
    page.get_by_label("Train/val/test").fill("80/10/10")
    page.keyboard.press("Enter")
    expect(page.get_by_text("2 images in 2 classes")).to_be_visible()

    photos = write(tmp_path / "photos", {"a.png": None, "b.png": None})
    table = write(tmp_path, {"t.csv": "file,label\na.png,划痕\nb.png,凹坑".encode("gbk")}) / "t.csv"
    page.get_by_text("Zip or files").first.click()
    expect(page.get_by_text("2 images in 2 classes")).to_have_count(0)
    uploads = [shutil.make_archive(tmp_path / "steel", "zip", photos), table]
    settled(page).locator("input[type=file]").first.set_input_files(uploads)
    expect(page.get_by_text("t.csv cannot be read")).to_be_visible()
    settled(page).get_by_text("Change the layout", exact=True).click()
    choose(page, "Encoding", "Chinese, simplified (GBK)")
    page.get_by_label("Train/val/test").fill("80/80")
    button(page, "Import").click()
    expect(page.get_by_text("is not a split")).to_be_visible()
    page.get_by_label("Train/val/test").fill("")
    button(page, "Import").click()
    expect(page.get_by_text(re.compile(r"Stored 2 photos in .*; 0 set aside"))).to_be_visible()
    expect(shown(page, "Class")).to_have_value("凹坑")
