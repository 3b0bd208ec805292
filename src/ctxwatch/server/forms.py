"""Internal routes behind the dashboard's form of settings and its pickers of runs."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query

from ctxwatch.actions.settings_form import save_form
from ctxwatch.reports.diff import picked_runs
from ctxwatch.reports.settings_form import settings_form
from ctxwatch.server import shapes
from ctxwatch.server.api import INTERNAL
from ctxwatch.server.workers import Pool, as_response

router = APIRouter(prefix="/api/v1", tags=[INTERNAL], responses={"4XX": {"model": shapes.Failure}})


class SavedSecret(shapes.Internal):
    id: str
    shown: str


class FormField(shapes.Internal):
    key: str
    group: str
    label: str
    help: str
    placeholder: str
    unit: str
    choices: dict[str, str]
    is_fixed: bool
    text: str
    saved: list[SavedSecret]


class SettingsForm(shapes.Internal):
    path: str
    mistakes: list[str]
    fields: list[FormField]


class FormEdits(shapes.Internal):
    texts: dict[str, str]
    removed: list[str]


class FormOutcome(shapes.Internal):
    errors: dict[str, str]
    form: SettingsForm


class Picked(shapes.Internal):
    name: str
    run: shapes.Run | None


@router.get("/settings/form", response_model=SettingsForm)
async def form(pool: Pool) -> Any:
    """Each field of the Settings page, in its words."""
    return as_response(settings_form(is_admin=pool.viewer.is_admin))


@router.post("/settings/form", response_model=FormOutcome)
async def save(pool: Pool, edits: FormEdits) -> Any:
    """Save the edits, unless `errors` names a field."""
    pool.viewer.check_admin("change this server's settings")
    # Apprise, which checks addresses, takes a second to load.
    errors = await asyncio.to_thread(save_form, edits.texts, edits.removed)
    return as_response({"errors": errors, "form": settings_form(is_admin=True)})


@router.get("/picked", response_model=list[Picked])
async def picked(pool: Pool, run: Annotated[list[str], Query(max_length=200)]) -> Any:
    """The runs that these names stand for. Each name is as a side of `diff`."""
    return await pool.answer(lambda w: [each for side in run for each in picked_runs(w, side)])
