"""What an operator's tools ask for: whether the server is well, and its figures."""

from collections.abc import Iterator

from fastapi import APIRouter, Response

from ctxwatch.core.events import Json
from ctxwatch.reports.live.overview import check_store, store_metrics
from ctxwatch.server import shapes
from ctxwatch.server.workers import Pool, as_response
from ctxwatch.store.database import StoreError

HEALTH = "/healthz"

router = APIRouter(tags=["operations"])


@router.get(HEALTH, openapi_extra={"security": []})
async def health(pool: Pool) -> Response:
    """200 while the store answers, and else 503 with the cause. It needs no token."""
    await pool.ask(check_store)
    return as_response({"status": "ok"})


@router.get("/metrics", response_class=Response, responses={"4XX": {"model": shapes.Failure}})
async def metrics(pool: Pool) -> Response:
    """In Prometheus's text format."""
    from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector
    from prometheus_client import generate_latest as as_text
    from prometheus_client.core import GaugeMetricFamily, Metric
    from prometheus_client.registry import Collector

    try:
        figures: Json = await pool.ask(store_metrics)
    except StoreError:
        figures = {}

    def gauge(name: str, about: str, value: float | Json, label: str = "") -> Metric:
        family = GaugeMetricFamily(f"ctxwatch_{name}", about, labels=[label] if label else [])
        for key, number in value.items() if isinstance(value, dict) else [("", value)]:
            family.add_metric([key] if label else [], number)
        return family

    class Figures(Collector):
        def collect(self) -> Iterator[Metric]:
            yield gauge("store_up", "Whether the store answers.", bool(figures))
            unread = pool.follower.status.left_bytes
            yield gauge("unread_bytes", "What this server has yet to read of transcripts.", unread)
            if figures:
                yield gauge("runs", "Runs in the store.", figures["runs"])
                yield gauge("events", "Events in the store.", figures["events"])
                yield gauge("live_runs", "Live runs.", figures["live"], "status")
                yield gauge("looping_runs", "Live runs that are looping.", figures["looping"])
                yield gauge("alerts", "Alerts in the store.", figures["alerts"], "kind")
                yield gauge("undelivered_alerts", "In the outbox.", figures["waiting"], "channel")

    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(Figures())
    return Response(as_text(registry), media_type=CONTENT_TYPE_LATEST)
