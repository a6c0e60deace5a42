import shlex
import subprocess
import sys
from collections import Counter

import pytest
from helpers import ROOT, command, read_csv

import lab
from lab.cli import main
from lab.cli.replay import RENAMED, command_line
from lab.jobs.queue import OUTPUT, JobRecord


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("import nowhere --name x", "no folder or file"),
        ("import . --name paint", "exists"),
        ("train nothing --run r", "no dataset named 'nothing'. Choose from: paint"),
        ("train paint --run quick", "exists"),
        ("train paint --run r --model vqgan", "no model named"),
        ("train paint --run r --size 100", "size: Input should be a multiple of 16"),
        ("train paint --run r --minutes 1 --steps 5", "not both"),
        ("train paint --run r --minutes nan", "minutes"),
        ("train paint --run r --resume", "no run named"),
        ("sample quick --per-class 0 --out {out}", "per_class"),
        ("rebalance paint --method fast --out {out}", "--run"),
        ("rebalance paint --method gan --run quick --out {out}", "is a 'fast' run"),
        ("rebalance paint --method smote --only Rust --out {out}", "no class 'Rust'"),
        ("rebalance paint --method geometric --without shear --out {out}", "shear"),
        ("compare paint --augmenters mixup --out {out}", "no augmenter named"),
        ("compare paint --classifiers vit --out {out}", "no classifier named"),
        ("predict none . --out {out}.csv", "no classifier named"),
    ],
)
def test_a_mistake_is_one_message(paint, workspace, tmp_path, words, cause):
    output = command(*words.format(out=(tmp_path / "out").as_posix()).split(), fails=True)
    assert cause in output
    assert output.count("\n") == 1
    assert workspace.names("run") == ["quick"]
    assert not (tmp_path / "out").exists()


def test_a_target_sets_one_class_and_the_rest_match_the_largest(paint, tmp_path):
    command(
        "rebalance",
        "paint",
        "--method",
        "oversample",
        "--target",
        "Cracking=25",
        "--out",
        tmp_path / "r",
    )
    rows = read_csv(tmp_path / "r/manifest.csv")
    largest = paint.counts.train.max()
    assert Counter(row["label"] for row in rows if row["split"] == "train") == {
        "Cracking": 25,
        "Pinholing": largest,
        "Orange skin": largest,
    }


def test_a_deleted_run_leaves_the_list(paint):
    assert "quick" in command("list")
    command("delete", "run", "quick")
    assert "runs: none" in command("list")


def test_help_imports_nothing_heavy():
    heavy = {"torch", "pandas", "numpy", "pydantic", "streamlit"}
    script = f"import sys, lab.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "set()\n"


def test_a_jobs_command_repeats_it(paint, workspace, tmp_path, monkeypatch):
    options = {
        "targets": lab.Targets(count=6, per_class={"Orange skin": 9}, undersample=True).model_dump(
            mode="json"
        ),
        "geometric": lab.Geometric(vertical_flip=False).model_dump(),
    }
    arguments = {"dataset": "paint", "method": "geometric", "run": None, "out": OUTPUT} | options
    record = JobRecord(
        title="", workflow="rebalance", arguments=arguments, workspace=workspace, pid=0, born=0
    )
    monkeypatch.chdir(tmp_path)
    command(*shlex.split(command_line(record))[1:])
    lab.rebalance("paint", "geometric", tmp_path / "direct", **options)
    assert all(
        (tmp_path / "OUTPUT" / p.relative_to(tmp_path / "direct")).read_bytes() == p.read_bytes()
        for p in tmp_path.glob("direct/*/*/*")
    )
    assert set(RENAMED.values()) <= set(main.commands)


def test_the_manual_names_every_command_and_function():
    manual = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert [name for name in [*main.commands, *lab.__all__] if f"`{name}" not in manual] == []
    assert all(getattr(lab, name) for name in lab.__all__)
