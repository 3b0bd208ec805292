"""The oracle for costs: genai-prices' own calculation."""

from datetime import UTC, datetime

from genai_prices import Usage, calc_price


def list_price(model, fresh, output, *, read=0, written=0, at=None, seller=None, **context):
    usage = Usage(
        input_tokens=fresh + read + written,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    when = datetime.fromtimestamp(at, UTC) if at else None
    price = calc_price(
        usage, model, provider_id=seller, genai_request_timestamp=when, price_context=context
    )
    return float(price.total_price)


def iteration(kind, fresh, output, **more):
    """An entry of Anthropic's `usage.iterations`."""
    cache = {"cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
    return {"type": kind, "input_tokens": fresh, "output_tokens": output, **cache, **more}
