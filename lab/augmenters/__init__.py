"""Ways to top up rare classes. Each is handed the training part alone, so none can leak."""

from typing import TYPE_CHECKING

from lab.registry import Registry

if TYPE_CHECKING:
    from lab.augmenters.base import Augmenter

AUGMENTERS: "Registry[type[Augmenter]]" = Registry("augmenter", __name__)
