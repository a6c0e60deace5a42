"""Set up .venv, then open the lab: `python start.py`. Or test it: `python start.py test`."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(target: str) -> None:
    """Again only when the dependencies have changed, so that later starts need no network."""
    stamp = ENVIRONMENT / f"installed{target[1:]}"
    wanted = b"".join((ROOT / name).read_bytes() for name in ("requirements.txt", "pyproject.toml"))
    if not stamp.exists() or stamp.read_bytes() != wanted:
        if not PYTHON.exists():
            venv.create(ENVIRONMENT, with_pip=True)
        subprocess.run([PYTHON, "-m", "pip", "install", "--editable", target], cwd=ROOT, check=True)
        stamp.write_bytes(wanted)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 14):  # This file runs before pip checks the version.
        sys.exit("Defect Lab needs Python 3.14 or newer.")
    testing = arguments[:1] == ["test"]
    install(".[dev]" if testing else ".[onnx]")
    command = ["pytest", *arguments[1:]] if testing else ["lab.cli", "app", *arguments]
    return subprocess.run([str(PYTHON), "-m", *command], cwd=ROOT).returncode


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except subprocess.CalledProcessError:
        sys.exit("The installation failed; pip's message above says why.")
    except KeyboardInterrupt:
        sys.exit(130)
