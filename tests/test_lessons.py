"""The lessons show their point."""

import numpy as np
from test_pages import links_need_no_navigation, visit  # noqa: F401

import lab
from lab.data.coating import render
from lab.workflows import two_phases
from lab.workflows.lessons import clearest_ghosts, scores_after_training


def test_an_answer_waits_for_the_guess(paint, workspace):
    for lesson in ("Accuracy hides rare classes", "A random split flatters"):
        app = visit("lessons", workspace, lesson=lesson)
        assert not app.metric
        assert len(app.toggle[0].set_value(True).run().metric) >= 2


def test_a_long_tailed_copy_is_judged_on_what_its_training_part_teaches(paint, monkeypatch):
    tail, seen = lab.make_long_tailed("paint", "tail", rarest=1), []

    def guess(training, tested):
        seen.append(training.counts.tolist())
        return np.ones((len(tested), 3)) / 3

    monkeypatch.setattr("lab.workflows.lessons._probabilities", guess)
    by_class, _ = scores_after_training(tail)
    assert seen == [tail.counts.train.tolist()] and min(seen[0]) == 1
    assert by_class.photos.tolist() == (tail.counts.val + tail.counts.test).tolist()


def test_a_set_that_is_rarer_already_is_not_copied(paint, workspace):
    app = visit("lessons", workspace, lesson="Make it long-tailed")
    app.slider[0].set_value(50).run()
    assert "rarer already" in app.info[0].value
    assert next(button for button in app.button if button.label.startswith("Make")).disabled


def test_each_blend_that_is_shown_holds_both_photos(paint):
    for first, second, blend in clearest_ghosts(paint.training, 0, 2, 64).astype(float):
        assert 0.25 < np.abs(blend - first).mean() / np.abs(second - first).mean() < 0.75


def test_the_second_phase_adds_detail():
    def roughness(images):
        return np.abs(np.diff(images.astype(float), axis=2)).mean()

    shown = two_phases.samples("Orange skin", 8, 0)
    assert roughness(shown["gan"]) > 1.5 * roughness(shown["vae"])
    assert np.array_equal(shown["photos"][0], render("Orange skin", 0, 1))
