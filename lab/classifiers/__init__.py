"""Classifiers, one file a family."""

from typing import TYPE_CHECKING

from lab.registry import Registry

if TYPE_CHECKING:
    from lab.classifiers.base import Classifier

CLASSIFIERS: "Registry[type[Classifier]]" = Registry("classifier", __name__)
