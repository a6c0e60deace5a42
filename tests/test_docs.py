"""The commands and the example in the docs work as they are written."""

import re
import shlex
import shutil
from itertools import product

import pytest
from helpers import ROOT, command, read_csv, write_photos
from test_generators import test_contract as check_contract
from test_learning import test_a_generators_samples_show_their_class as check_learning

import lab
from lab.cli import main
from lab.generators import GENERATORS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Budgets are cut; everything else stays as written.
QUICK = {"train": ["--size", "32", "--width", "8"], "experiment": ["--steps", "2", "--size", "32"]}


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


def commands_in(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("defect-lab ")
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    for name, *words in commands_in(page):
        main.commands[name].make_context(name, words)
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_manuals_commands_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts = {"Good": 7, "Cracking": 5, "Pinholing": 4}
    shutil.make_archive("photos", "zip", write_photos(tmp_path / "in", counts))
    for batch, folder in enumerate(("more-photos", "new-photos")):
        write_photos(tmp_path / folder, {"Cracking": 1}, batch + 20)
    said, pages = "", ("commands", "grafting", "deployment", "workspace")
    for words in (words for page in pages for words in commands_in(ROOT / f"docs/{page}.md")):
        if words[0] != "app" and "--scheduler" not in words:  # Those have tests of their own.
            line = re.sub(r"--minutes \d+", "--steps 3", shlex.join(words)).replace(
                "-class 100", "-class 2"
            )
            said += command(*shlex.split(line), *QUICK.get(words[0], []))
    assert len(list(tmp_path.glob("samples/*/*.png"))) == 6 and len(read_csv("calls.csv")) == 1
    arms = {(row["augmenter"], row["classifier"]) for row in read_csv("compared/results.csv")}
    methods = ("none", "oversample", "geometric", "smote", "fast")
    assert arms == set(product(methods, ("svm", "knn", "random-forest")))
    assert "smote against none" in said and (tmp_path / "for-my-detector/data.yaml").exists()


def test_the_example_generator_passes_the_contract(paint, tmp_path, monkeypatch):
    GENERATORS.names()
    monkeypatch.setattr(GENERATORS, "_entries", dict(GENERATORS._entries))
    exec(blocks(ROOT / "docs/extending.md", "python")[0], {})
    check_learning("tiny")
    check_contract(paint, "tiny")
    lab.rebalance("paint", "tiny+geometric", tmp_path / "out", run="run")
