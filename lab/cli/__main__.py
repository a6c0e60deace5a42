"""For `python -m lab.cli`, which torchrun needs."""

from lab.cli import main

main(prog_name="defect-lab")
