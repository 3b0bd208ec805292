"""A Claude Code transcript in the current folder's project, written in the words of a story."""

import os
import time
from uuid import uuid4

from tests.support.transcripts import Claude

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


class Conversation:
    def __init__(self, session=None, cwd=None, *, days_ago=0, agent=None):
        self.session = session or str(uuid4())
        start = time.time() - days_ago * 86_400 - 300
        self.log = Claude(self.session, start=start, cwd=str(cwd or os.getcwd()))
        if agent:
            self.log = self.log.subagent(agent)
        self.context_tokens = 20_000

    def user(self, text):
        self.log.prompt(text)
        return self

    def says(self, content):
        self.log.reply(self.context_tokens, content=content)
        return self

    def calls(self, tool, arguments, call_id):
        return self.says([{"type": "tool_use", "id": call_id, "name": tool, "input": arguments}])

    def uses(self, tool, arguments, output):
        self.log.call(self.context_tokens, tool, arguments, output)
        return self

    def runs(self, command, output):
        return self.uses("Bash", {"command": command}, output)

    def compacts(self, summary):
        self.log.compact(self.context_tokens, summary, "manual")
        return self
