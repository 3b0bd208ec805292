"""The scripted model, with Bedrock's Converse and InvokeModel beside its other protocols."""

import json
from base64 import b64encode

from tests.agents import model
from tests.agents.protocols import anthropic_answer
from tests.sdk.event_stream import frame


class ModelWithBedrock(model.ScriptedModel):
    def __init__(self, replies):
        super().__init__(replies, side_calls=False)
        self.RequestHandlerClass = _Handler


class _Handler(model._Handler):
    def do_POST(self):  # noqa: N802
        if not self.path.startswith("/model/"):
            return super().do_POST()
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        exchange, operation = self.server.script.answer(body), self.path.rpartition("/")[2]
        if error := exchange.reply.error:
            return self._send_json({"message": error.message}, error.status)
        message, events = anthropic_answer(exchange)
        if operation in ("invoke", "converse"):
            return self._send_json(message if operation == "invoke" else _converse(message))
        if operation == "converse-stream":
            frames = [frame(*event) for event in _converse_events(_converse(message))]
        else:
            chunks = (b64encode(json.dumps(event).encode()).decode() for event in events)
            frames = [frame("chunk", {"bytes": chunk}) for chunk in chunks]
        self.send_response(200)
        self.end_headers()
        return self.wfile.write(b"".join(frames))


def _converse(message):
    def block(each):
        if each["type"] == "tool_use":
            return {
                "toolUse": {"toolUseId": each["id"], "name": each["name"], "input": each["input"]}
            }
        return {"text": each["text"]}

    usage = message["usage"]
    counts = {
        "inputTokens": usage["input_tokens"],
        "outputTokens": usage["output_tokens"],
        "cacheReadInputTokens": usage["cache_read_input_tokens"],
        "cacheWriteInputTokens": usage["cache_creation_input_tokens"],
    }
    return {
        "output": {"message": {"role": "assistant", "content": [*map(block, message["content"])]}},
        "stopReason": message["stop_reason"],
        "usage": {**counts, "totalTokens": sum(counts.values())},
        "metrics": {"latencyMs": 1},
    }


def _converse_events(answer):
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(answer["output"]["message"]["content"]):
        place, call = {"contentBlockIndex": index}, block.get("toolUse")
        if call:
            start = {"toolUseId": call["toolUseId"], "name": call["name"]}
            yield "contentBlockStart", {**place, "start": {"toolUse": start}}
        text = json.dumps(call["input"]) if call else block["text"]
        for piece in (text[:3], text[3:]):
            delta = {"toolUse": {"input": piece}} if call else {"text": piece}
            yield "contentBlockDelta", {**place, "delta": delta}
        yield "contentBlockStop", place
    yield "messageStop", {"stopReason": answer["stopReason"]}
    yield "metadata", {"usage": answer["usage"], "metrics": answer["metrics"]}
