"""What a comparison stores: its settings, its plan and its maps."""

from typing import Literal

from pydantic import AliasChoices, BaseModel, Field, PositiveFloat, PositiveInt

from lab.data.variation_settings import Geometric
from lab.generators.settings import GeneratorSettings
from lab.storage import Record, Settings

Arm = tuple[str, str]  # augmenter, classifier


class CompareSettings(Settings):
    augmenters: tuple[str, ...] = ()  # Empty: four cheap ones and each run's model.
    classifiers: tuple[str, ...] = Field(default=("svm", "knn", "random-forest"), min_length=1)
    runs: tuple[str, ...] = ()
    minutes: PositiveFloat | None = None  # for each model trained
    steps: PositiveInt | None = None
    mode: Literal["quick", "thorough"] = "quick"
    folds: int = Field(default=5, ge=2, le=20)  # in thorough mode
    repeats: int = Field(default=1, ge=1, le=20)
    seed: int = Field(default=0, ge=0, lt=2**31 - 20)
    features: Literal["resnet18", "dinov2"] = "resnet18"
    geometric: Geometric = Geometric()
    generator: GeneratorSettings = GeneratorSettings()  # for those that the comparison trains


class Trial(BaseModel):
    """One training of one arm. `key` sums up everything that its result depends on."""

    augmenter: str
    classifier: str
    fold: int
    repeat: int
    key: str


class ComparisonRecord(Record):
    dataset: str  # its name at the time; the item holds its id
    revision: str
    simulated: bool
    classes: tuple[str, ...]
    settings: CompareSettings
    runs: dict[str, str]  # model: the id of the existing run that serves it
    run_steps: dict[str, int]  # model: how far that run had trained
    steps: dict[str, int]  # classifier: its steps under every augmenter
    trials: list[Trial] = Field(validation_alias=AliasChoices("trials", "slots"))  # as in format 1
    truth: list[int]  # of the scored photos, fold by fold
    groups: list[int]
    parts: list[str]  # "val" or "test"; empty in thorough mode
    left_out: list[str] = []  # notes on the classes that could not take part

    @property
    def has_validation(self) -> bool:
        return set(self.parts) == {"val", "test"}


class Projection(Record):
    """One point a photo. A JPEG of the same name holds their thumbnails in this order."""

    x: list[float]
    y: list[float]
    labels: list[int]
    origins: list[str]
