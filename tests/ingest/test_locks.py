from contextlib import closing

import pytest

from ctxwatch.settings import SettingsWatch
from ctxwatch.store.database import StoreError
from ctxwatch.store.opening import place_of


def test_both_databases_call_a_held_lock_by_one_name():
    """The proxy goes by the word, to decide whether a last try is worth the wait."""
    place = place_of(SettingsWatch().current())
    with (
        closing(place.open()) as holder,
        closing(place.open(0.05)) as other,
        holder.writing("a"),
        pytest.raises(StoreError, match="locked"),
        other.writing("a"),
    ):
        pass
