from contextlib import closing

import pytest

from ctxwatch.core.settings import SettingsWatch
from ctxwatch.store.database import LockedError
from ctxwatch.store.opening import place_of


def test_both_databases_raise_one_error_for_a_held_lock():
    """The proxy goes by its class, to decide whether a last try is worth the wait."""
    place = place_of(SettingsWatch().current())
    with (
        closing(place.open()) as holder,
        closing(place.open(0.05)) as other,
        holder.writing("a"),
        pytest.raises(LockedError),
        other.writing("a"),
    ):
        pass
