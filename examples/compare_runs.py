"""Runs the chat agent on one question, with whole files and with cut ones, and compares the two.

python examples/compare_runs.py "What does README.md say?"
"""

import subprocess
import sys
from pathlib import Path

AGENT = Path(__file__).with_name("chat_agent.py")


def run_agent(question, *flags):
    """Returns the run's id, which is the agent's last word."""
    command = [sys.executable, AGENT, *flags]
    return subprocess.check_output(command, input=question, text=True).split()[-1]


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    question, *diff_flags = sys.argv[1:]
    runs = run_agent(question), run_agent(question, "--max-chars", "500")
    sys.exit(subprocess.call([sys.executable, "-m", "ctxwatch", "diff", *runs, *diff_flags]))
