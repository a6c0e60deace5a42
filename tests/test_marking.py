"""Marking where defects are, in Python and on the Data page."""

import numpy as np
import pytest
from browser import new_page, settled
from helpers import serving, wait_until
from playwright.sync_api import expect

import lab
from lab.data.dataset import open_dataset
from lab.workflows.marking import markable


def mask_of(dataset, row):
    return dataset.stored(dataset.table.loc[[row]])[0].whole_mask()


def test_a_mark_is_an_edit_that_survives_a_sweep_and_undoes(paint):
    row = markable(paint).index[0]
    assert paint.table.label[row] == "Pinholing"  # the rarest
    for _ in range(2):
        marked = lab.mark_photo("paint", row, boxes=[[(0.5, 0.75), (0.25, 0.5)]])
    marked.sweep()
    assert mask_of(marked, row).getbbox() == (32, 64, 65, 97) and len(marked.record.history) == 1
    assert marked.revision != paint.revision and marked.table.author[row] == "user"
    assert marked.table.file.equals(paint.table.file)  # Generators still get the whole photo.
    undone = lab.undo_edit("paint")
    assert undone.revision == paint.revision and mask_of(undone, row) is None
    with pytest.raises(lab.LabError, match="row 999"):
        lab.mark_photo("paint", 999, boxes=[[(0, 0), (1, 1)]])


def test_boxes_brush_and_suggestions_by_mouse_and_keyboard(browser, sorter, workspace):
    rows = markable(open_dataset("paint", workspace)).index

    def drag(row, start, end):
        expect(canvas).to_have_attribute("data-photo", f"{sorter.item.dataset}-{row}")
        canvas.scroll_into_view_if_needed()
        frame = canvas.bounding_box()
        for (x, y), then in ((start, page.mouse.down), (end, page.mouse.up)):
            page.mouse.move(
                frame["x"] + x * frame["width"], frame["y"] + y * frame["height"], steps=4
            )
            then()

    with serving() as (address, link):
        page = settled(new_page(browser, link))
        page.goto(f"{address}/data?section=Mark")
        canvas = page.locator("canvas")
        expect(page.get_by_text("the lab's suggestion")).to_be_visible()
        drag(rows[0], (0.25, 0.25), (0.5, 0.75))
        page.keyboard.press("Enter")
        page.keyboard.press("r")
        drag(rows[1], (0.1, 0.5), (0.9, 0.5))
        page.keyboard.press("Enter")
        for row, key in ((rows[2], "ArrowRight"), (rows[3], "Enter")):
            expect(canvas).to_have_attribute("data-photo", f"{sorter.item.dataset}-{row}")
            page.keyboard.press(key)
        dataset = wait_until(
            lambda: len((d := open_dataset("paint", workspace)).record.history) == 3 and d
        )
        for row, key in ((rows[4], "ArrowLeft"), (rows[3], "Backspace")):
            expect(canvas).to_have_attribute("data-photo", f"{sorter.item.dataset}-{row}")
            page.keyboard.press(key)
        wait_until(lambda: not mask_of(open_dataset("paint", workspace), rows[3]))
        settled(page).context.close()
    assert np.allclose(mask_of(dataset, rows[0]).getbbox(), (32, 32, 65, 97), atol=2)
    assert np.allclose(mask_of(dataset, rows[1]).getbbox(), (10, 61, 118, 67), atol=2)
    assert dataset.table.author[rows[:4]].tolist() == ["user", "user", "source", "lab"]
