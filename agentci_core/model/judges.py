"""The `judges` section of `.agentci.yml`."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from agentci_core.model.base import Fraction, Settings, empty_list


class Price(Settings):
    """A model's price, in US dollars for a million tokens."""

    input: NonNegativeFloat
    """The price of the prompt."""
    output: NonNegativeFloat = 0
    """The price of the reply, including reasoning."""
    cache_read: NonNegativeFloat | None = None
    """The price of prompt tokens that are read from the provider's cache. By default `input`."""
    cache_write: NonNegativeFloat | None = None
    """The price of prompt tokens that are written to that cache. By default `input`."""
    cache_write_1h: NonNegativeFloat | None = None
    """The price of those that are cached for an hour or longer. By default `cache_write`."""


class ListedPrice(Price):
    """An entry of `prices`, in US dollars for a million tokens."""

    fallback: bool = False
    """Whether to use this price only when neither the provider's reply nor LiteLLM's table gives one."""


class ModelRef(Settings):
    """A model, and how to reach it. A name alone stands for `{model: ...}`."""

    model: str = Field(min_length=1)
    """The model's LiteLLM name, as `PROVIDER/NAME`. Well-known models need no provider."""
    api_key_env: str | None = None
    """The environment variable that holds the key. By default the provider's usual one."""
    base_url: str | None = None
    """The address to call. By default the provider's own."""
    price: Price | None = None
    """The model's price at this address. By default from `prices`, or else from LiteLLM's table."""
    timeout: PositiveFloat | None = None
    """The seconds of silence from the provider after which a request counts as lost. By default 90."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value


class Judges(Settings):
    """The models that grade answers, and how they are asked."""

    models: list[ModelRef] = Field(default_factory=empty_list)
    """The judges that vote on each answer. One is enough, and an odd number is best. By default they are chosen from
    the keys in the environment."""
    fallbacks: list[ModelRef] = Field(default_factory=empty_list)
    """Models that stand in, in this order, for judges that are down."""
    screen_model: ModelRef | None = None
    """A cheap model that grades first, so that clear passes need no other judge."""
    tiebreaker_model: ModelRef | None = None
    """A model that adds a vote when the judges disagree."""
    temperature: NonNegativeFloat = 0.1
    """The judges' sampling temperature."""
    ija_threshold: Fraction = 0.7
    """The agreement between judges below which the tiebreaker is asked."""
    concurrency: PositiveInt | None = None
    """The most requests at once to one provider. By default it adapts to the provider."""
    prompt_form: Literal["auto", "score", "checklist"] = "auto"
    """Whether judges give a score or a yes or no for each criterion. `auto` gives small models the yes-or-no
    checklist."""
    max_characters: PositiveInt = 400_000
    """The most text that a judge is shown. A trial with more is unscored, and nothing is cut."""
    embedding_model: ModelRef = Field(default_factory=lambda: ModelRef(model="text-embedding-3-small"))
    """The model for `embedding_similarity` and the semantic cache."""
    semantic_cache: bool = False
    """Whether an answer may reuse the passing scores of a very similar one. This can pass wrong answers."""
    semantic_cache_similarity: float = Field(0.99, gt=0, le=1)
    """The cosine similarity from which the semantic cache treats two answers as the same."""

    def with_helpers(self, panel: Sequence[ModelRef]) -> list[ModelRef]:
        """Every model that may be asked for a grade."""
        return [model for model in (self.screen_model, *panel, self.tiebreaker_model, *self.fallbacks) if model]
