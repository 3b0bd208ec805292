"""The user's pins as hooks read them."""

from ctxwatch.core.state import PinOwner, State


def texts(pins):
    return [pin.text for pin in pins]


def test_a_projects_pins_come_before_the_runs_each_in_the_order_given(tmp_path):
    state, project = State(), str(tmp_path)
    for number in range(12):
        state.add_user_pin(PinOwner("run", "r1"), f"run {number}")
        state.add_user_pin(PinOwner("project", project), f"project {number}")
    state.add_user_pin(PinOwner("run", "r2"), "another run's")
    of_project, of_run = ([f"{scope} {n}" for n in range(12)] for scope in ("project", "run"))
    assert texts(state.user_pins("r1", project)) == of_project + of_run
    assert texts(state.user_pins("", project)) == of_project
    assert texts(state.user_pins("r1", None)) == of_run


def test_a_project_is_the_same_through_a_link(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "shop")
    State().add_user_pin(PinOwner("project", str(tmp_path / "shop")), "Use tabs")
    assert texts(State().user_pins("", str(tmp_path / "link"))) == ["Use tabs"]


def test_only_forgetting_a_run_takes_the_users_pins_with_it():
    state = State()
    pin = state.add_user_pin(PinOwner("run", "r1"), "Use tabs")
    assert state.pins("r1") == []
    assert not state.unpin("r1", pin.id)
    state.clear("r1")
    assert state.user_pins("r1", None) == [pin]
    state.forget("r1")
    assert state.user_pins("r1", None) == []
