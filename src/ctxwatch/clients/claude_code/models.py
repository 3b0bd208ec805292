"""Model names as Claude Code understands them."""

import re
from typing import NamedTuple

# By family: the first generation with the large window by default, and the latest that the
# tested version knows, which is what the family's alias means.
_GENERATIONS = {
    "opus": ((4, 7), (5, 6)),
    "sonnet": ((5, 0), (5, 6)),
    "haiku": ((5, 0), (5, 5)),
    "fable": ((0, 0), (5, 2)),
    "mythos": ((0, 0), (5, 2)),
}
FAMILIES = tuple(_GENERATIONS)
_NAME = re.compile(rf"({'|'.join(FAMILIES)})-(\d{{1,2}})(?!\d)(?:[-.](\d{{1,2}})(?!\d))?")


class Model(NamedTuple):
    """Equal for all spellings of one model: with a date, a provider's prefix or "[1m]"."""

    family: str = ""
    generation: tuple[int, int] = (0, 0)
    other_name: str = ""  # of a model outside the known families

    @property
    def is_large_by_default(self) -> bool:
        return bool(self.family) and self.generation >= _GENERATIONS[self.family][0]

    @property
    def is_newer_than_tested(self) -> bool:
        return bool(self.family) and self.generation > _GENERATIONS[self.family][1]


def model_named(name: str) -> Model:
    name = name.strip().lower().removesuffix("[1m]")
    if name in _GENERATIONS:
        return Model(name, _GENERATIONS[name][1])
    if found := _NAME.search(name):
        return Model(found[1], (int(found[2]), int(found[3] or 0)))
    _, claude, rest = name.partition("claude-3")
    return Model(other_name=claude + re.split(r"[-@]\d{8}", rest)[0] if claude else name)
