"""A small Copilot CLI session, written event by event."""

from pathlib import Path

from tests.support.transcripts import Log

MODEL = "claude-haiku-4.5"


class CopilotLog(Log):
    """While `agent` is set, the events are that subagent's."""

    def __init__(self, session="c1", *, start=None, **place):
        super().__init__(
            Path.home() / ".copilot" / "session-state" / session / "events.jsonl", start
        )
        self.session, self.agent, self.events = session, None, 0
        self.event(
            "session.start",
            sessionId=session,
            copilotVersion="1.0.102",
            startTime=self.tick(),
            selectedModel=MODEL,
            context={"cwd": "/work/shop", **place},
        )

    def event(self, kind, /, **data):
        self.events += 1
        ids = {"id": f"{self.session}-{self.events}", "parentId": None}
        agent = {"agentId": self.agent} if self.agent else {}
        return self.write({"type": kind, "data": data, **ids, "timestamp": self.tick(), **agent})

    def prompt(self, text="Go on.", reminder="", **fields):
        sent = f"<current_datetime>2026-01-05T10:00:00</current_datetime>\n\n{text}"
        sent += f"\n\n<system_reminder>\n{reminder}\n</system_reminder>" if reminder else ""
        return self.event("user.message", content=text, transformedContent=sent, **fields)

    def usage(self, context, **fields):
        usual = {"model": MODEL, "inputTokens": context, "outputTokens": 50}
        return self.event(
            "session.usage_record", usage=usual | {"maxPromptTokens": 136_000} | fields
        )

    def reply(self, context, content="Done.", calls=(), **usage):
        self.usage(context, **usage)
        return self.event("assistant.message", content=content, toolRequests=list(calls))

    def call(self, context, tool, arguments, output="ok", *, request=None, **fields):
        call_id = f"call {self.events}"
        call = {"toolCallId": call_id, "name": tool, "arguments": arguments, **(request or {})}
        outcome = {"success": True, "result": {"content": output}}
        outcome = {"success": False} if "error" in fields else outcome
        self.reply(context, "", [call])
        return self.event("tool.execution_complete", toolCallId=call_id, **outcome, **fields)

    def bash(self, context, command, output="ok", code=0):
        output += f"\n<shellId: {self.events} completed with exit code {code}>"
        return self.call(
            context, "bash", {"command": command}, output, shellExecution={"exitCode": code}
        )

    def begin_compaction(self, tokens=109_114):
        return self.event("session.compaction_start", currentTokens=tokens)

    def compact(self, **fields):
        usual = {"success": True, "summaryContent": "The summary.", "trigger": "threshold"}
        return self.event("session.compaction_complete", **usual | fields)
