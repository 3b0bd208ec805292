"""How many tokens a piece of text takes, as learned from one run's own growth."""

from ctxwatch.core.events import Item

_PRIOR_BYTES = 3_000  # the weight of the client's default ratio, as a prior
_MIN_STEP_BYTES = 800  # a smaller step is mostly markup, not text
_MAX_STEP_BYTES = 10_000  # so that one odd file does not set the ratio for all that follows
_DECAY = 0.95
_PLAUSIBLE_BYTES_PER_TOKEN = (1.2, 7.0)


class Scale:
    __slots__ = ("bytes", "tokens", "tokens_per_item")

    def __init__(self, bytes_per_token: float, tokens_per_item: int) -> None:
        self.bytes: float = _PRIOR_BYTES
        self.tokens: float = _PRIOR_BYTES / bytes_per_token
        self.tokens_per_item = tokens_per_item

    def estimate(self, size: int, items: int) -> int:
        return round(size * self.tokens / self.bytes) + items * self.tokens_per_item

    def of(self, item: Item) -> int:
        # Tool calls and results carry an id and markup that the transcript does not show.
        wrapping = self.tokens_per_item if item.call_id else 0
        return round(item.size * self.tokens / self.bytes) + wrapping + item.media_tokens

    def learn(self, size: int, items: int, growth: int) -> None:
        tokens = growth - items * self.tokens_per_item
        low, high = _PLAUSIBLE_BYTES_PER_TOKEN
        if size >= _MIN_STEP_BYTES and low * tokens < size < high * tokens:
            weight = min(1.0, _MAX_STEP_BYTES / size)
            self.bytes = self.bytes * _DECAY + size * weight
            self.tokens = self.tokens * _DECAY + tokens * weight
