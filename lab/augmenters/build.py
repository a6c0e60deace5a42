"""From a method's name to its augmenter."""

from lab.augmenters import AUGMENTERS
from lab.augmenters.base import Augmenter
from lab.augmenters.generated import Generated
from lab.augmenters.methods import parse_method
from lab.data.photos import PhotoSet
from lab.data.variation_settings import Geometric
from lab.errors import LabError
from lab.generators.runs import Run


def build_augmenter(
    name: str, training: PhotoSet, geometric: Geometric, run: Run | None
) -> Augmenter:
    method = parse_method(name)
    if not method.model:
        augmenter = AUGMENTERS[name](training, geometric)
        augmenter.run = run
        return augmenter
    if run is None:
        raise LabError(
            f"The method '{name}' needs a trained '{method.model}' run. Name one with --run."
        )
    if (model := run.record.settings.model) != method.model:
        raise LabError(
            f"The method '{name}' needs a '{method.model}' run, but '{run.name}' is a '{model}' "
            "run."
        )
    return Generated(training, geometric, method, run)
