"""Class-conditional image generators, one file a model."""

from typing import TYPE_CHECKING

from lab.registry import Registry

if TYPE_CHECKING:
    from lab.generators.base import Generator

GENERATORS: "Registry[type[Generator]]" = Registry("model", __name__)
