"""A stdio server that answers each call with whatever its arguments say."""

import json
import os
import sys
import threading
import time

TOOLS = [
    {"name": "say", "description": "Repeat a text.", "inputSchema": {"type": "object"}},
    {"name": "idle", "description": "Never called. " * 100, "inputSchema": {"type": "object"}},
]
printing = threading.Lock()


def send(request, **answer):
    line = json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer})
    with printing:
        sys.stdout.buffer.write(line.encode() + b"\n")
        sys.stdout.buffer.flush()


def call(request, arguments):
    while "when_exists" in arguments and not os.path.exists(arguments["when_exists"]):
        time.sleep(0.01)
    if "error" in arguments:
        send(request, error={"code": -32000, "message": arguments["error"]})
    elif "result" in arguments:
        send(request, result=arguments["result"])
    else:
        text = arguments.get("text", "") * arguments.get("times", 1)
        send(request, result={"content": [{"type": "text", "text": text}]})


tools = json.loads(sys.argv[1]) if sys.argv[1:] else TOOLS
for line in sys.stdin.buffer:
    request = json.loads(line)
    params = request.get("params", {})
    if request["method"] == "initialize":
        hello = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
        send(request, result={**hello, "serverInfo": {"name": "toy", "version": "1"}})
    elif request["method"] == "tools/list":  # one tool on each page
        page = int(params.get("cursor", 0))
        more = {"nextCursor": str(page + 1)} if page + 1 < len(tools) else {}
        send(request, result={"tools": tools[page : page + 1], **more})
    elif request["method"] == "tools/call" and "after" in params["arguments"]:
        threading.Timer(params["arguments"]["after"], call, [request, params["arguments"]]).start()
    elif request["method"] == "tools/call":
        tools = params["arguments"].get("new_tools", tools)
        call(request, params["arguments"])
    elif "id" in request:
        send(request, error={"code": -32601, "message": "Method not found"})
