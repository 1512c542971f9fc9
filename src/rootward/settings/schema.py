"""The one settings object behind Python, the command line and the saved model."""

from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from rootward.errors import SettingsError

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Name = Annotated[str, Field(min_length=1)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


def _share_or_count(size: float) -> float:
    if not (0 < size < 0.5 or (size >= 1 and size == int(size))):
        raise ValueError("it should be a share below 0.5, or a whole number")
    return size


class Settings(BaseModel):
    """Everything that decides a run. A recipe replaces the values that were not given.

    docs/settings.md describes each field.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # The run
    model: str = "roth"
    dim: Annotated[int, Field(ge=1, le=16384)] = 32
    recipe: Literal["fast", "best", "paper"] = "fast"
    epochs: Count = 100
    seed: Seed = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: Annotated[int, Field(ge=1, le=1024)] | None = None
    time_limit: Positive | None = None
    target_relation: Name | Annotated[list[Name], Field(min_length=1)] | None = None
    hold_out_size: Annotated[float, AfterValidator(_share_or_count)] | None = None
    hold_out_seed: Seed | None = None
    checkpoint_seconds: NotNegative = 15.0

    # The second stage
    evidence: Literal["embedding", "graph", "words"] = "embedding"
    encoder: Name | None = None

    # The formula
    margin: float = 0.0
    curvature: Positive | None = None
    translation_before: bool = True
    parts: Literal["both", "modulus", "phase"] = "both"
    mixture_bias: bool = True
    modulus_weight: Positive = 0.5
    phase_weight: Positive = 0.5
    norm: Annotated[int, Field(ge=1, le=2)] = 1
    initial_scale: Positive = 1e-3

    # The loss
    loss: Literal["self-adversarial", "logistic", "cross-entropy"] = "self-adversarial"
    temperature: NotNegative = 1.0
    batch_size: Count = 1024
    negatives: Count | Literal["all"] = 128
    group_size: Count | None = None
    anchor_handicap: float | None = 2.0
    near_negatives: Annotated[float, Field(ge=0, le=1)] = 0.0
    frequent_negatives: Share = 0.0
    corrupt_anchors: bool = False
    triple_weights: bool = False
    regularisation: NotNegative = 0.0
    relation_prediction: NotNegative = 0.0
    stand_in_share: Share = 0.0

    # The optimiser
    optimiser: Literal["adam", "adagrad"] = "adam"
    learning_rate: Positive = 0.004
    bias_rate: Positive = 1.0
    map_rate: Positive = 1.0
    phase_rate: Positive = 1.0
    weight_rate: Positive = 1.0
    beta1: Share = 0.9
    beta2: Share = 0.999
    epsilon: Positive = 1e-8
    schedule: Literal["linear", "constant", "step"] = "linear"
    warmup: Share = 0.0

    # Validation
    validations: Annotated[int, Field(ge=0)] = 5
    patience: Count = 3
    validation_sample: Count = 5000

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise SettingsError(" ".join(map(_explain, error.errors()))) from None

    def given(self) -> dict[str, Any]:
        """The values that were set explicitly, without those left at their defaults.

        Returns:
            Those values, by name.
        """
        return self.model_dump(exclude_unset=True)

    def with_evidence(self) -> "Settings":
        """With `evidence` settled. It is `words`, unless a model is named and no encoder is."""
        named = self.model_fields_set
        if "evidence" not in named:
            return self.changed(
                evidence="embedding" if "model" in named and not self.encoder else "words"
            )
        if self.encoder and self.evidence != "words":
            raise SettingsError(
                f"An encoder adds to evidence=words, not to evidence={self.evidence}."
            )
        return self

    def changed(self, **values: Any) -> "Settings":
        """Replace some values.

        Args:
            **values: The new ones, by name.

        Returns:
            New settings. These are unchanged.
        """
        return Settings(**self.given() | values)


def _explain(error: Any) -> str:
    name = str(error["loc"][0])
    if error["type"] != "extra_forbidden":
        reason = error["msg"].removeprefix("Value error, ")
        return f"Setting {name}={error['input']!r}: {reason[0].lower()}{reason[1:]}."
    if close := get_close_matches(name, Settings.model_fields):
        return f"There is no setting {name!r}. Did you mean {' or '.join(close)}?"
    return f"There is no setting {name!r}. The settings are {', '.join(Settings.model_fields)}."
