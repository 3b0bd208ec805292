"""OpenTelemetry's protocol, and the way from its spans to the events of runs.

    body ─► Span ─► Observation ─► calls ─► series ─► events
    wire.py   dialects.py      calls.py  series.py  window.py

From observations on, each step is a pure function of the set of them, whatever their order.
"""
