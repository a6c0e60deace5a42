"""The `defect-lab` command. Heavy imports wait until a command runs, so help is instant."""

from lab.cli import classify, data, evaluate, generate, items, serve
from lab.cli.base import main

__all__ = ["classify", "data", "evaluate", "generate", "items", "main", "serve"]
