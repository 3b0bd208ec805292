"""/api/v1, for what MCP servers cost and for a proxy's runs."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel

from ctxwatch.reports.tools.costs import tool_costs
from ctxwatch.reports.tools.proxy_runs import reset
from ctxwatch.server import shapes
from ctxwatch.server.desk import AtDesk

router = APIRouter()


class ToolCost(BaseModel):
    name: str
    definition_tokens: int | None
    loading: Literal["at_once", "on_demand", "mixed"]
    loading_is_assumed: bool
    startup_tokens: int
    calls: int
    failed_calls: int
    saved_tokens: int
    typical_result_tokens: int | None


class ServerCost(ToolCost):
    client: str
    client_title: str
    tools: list[ToolCost]


class ToolAdvice(BaseModel):
    client: str
    server: str
    tools: list[str]
    is_whole_server: bool
    tokens: int
    finding: str
    action: str


class ClientCost(BaseModel):
    client: str
    client_title: str
    days: int
    startup_tokens: int


class ToolCosts(BaseModel):
    days: int
    clients: list[ClientCost]
    servers: list[ServerCost]
    advice: list[ToolAdvice]
    saved_tokens: int
    problems: list[str]


@router.get("/tools", response_model=ToolCosts)
async def tools(desk: AtDesk, project: str | None = None) -> Any:
    """Cost and use of MCP servers, as `ctxwatch tools --json`."""
    return await desk.answer(tool_costs, project or None)


@router.post("/runs/{run:path}/reset", response_model=shapes.Entry)
async def reset_run(desk: AtDesk, run: str) -> Any:
    """End a proxy's run. The next call through its proxies begins another."""
    return await desk.answer(reset, run)
