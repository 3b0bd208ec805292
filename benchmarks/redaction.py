"""Speed of redaction on ordinary and on hostile text. Equal MB/s at both sizes means linear time.

Usage: python -m benchmarks.redaction [SMALL_MB LARGE_MB] [--detect-secrets PYTHON]
PYTHON is the interpreter of an environment with detect-secrets.
"""

import argparse
import json
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.figures import figure
from ctxwatch.redact import Redactor

MB = 1_000_000
PEER_SAMPLE_BYTES = 200_000
PEM_HEADER = "-----BEGIN PRIVATE " + "KEY-----"
PEER = """
import sys, time
from detect_secrets import SecretsCollection, settings
with settings.default_settings() as chosen:
    # This filter would send what it finds to the providers.
    chosen.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
    start = time.process_time()
    SecretsCollection().scan_file(sys.argv[1])
    print(time.process_time() - start)
"""


def cpu_seconds(work: Callable[[str], object], text: str) -> float:
    start = time.process_time()
    work(text)
    return time.process_time() - start


def speed(work: Callable[[str], object], text: str) -> float:
    return len(text.encode()) / MB / cpu_seconds(work, text)


def repeated(unit: str, size: float) -> str:
    encoded = unit.encode()
    return (encoded * (int(size) // len(encoded) + 1))[: int(size)].decode(errors="ignore")


def peer_speed(python: str, text: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder, "sample.py")
        sample.write_text(text, encoding="utf-8")
        seconds = subprocess.check_output([python, "-c", PEER, sample], env={"HOME": folder})
    return len(text.encode()) / MB / float(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=float, default=[1, 4])
    parser.add_argument("--detect-secrets", metavar="PYTHON")
    options = parser.parse_args()
    sizes = options.sizes
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    source = "".join(module.read_text(encoding="utf-8") for module in modules)
    key = "sk-" + "proj-" + "aB3dE5gH7jK9" * 4
    # Each text is a start and a unit that is repeated after it.
    texts = {
        "Python source": ("", source),
        "The same as one JSON line": ("", json.dumps(source)),
        "The same with a key every 10 kB": ("", f"{source[:10_000]} {key} "),
        "Non-ASCII prose": ("", "Größe des Fensters, 上下文窗口 🙂 "),
        "One endless password": ('password="', "a1"),
        "One endless key": (key, "a1"),
        "One endless private key": (PEM_HEADER, "\n" + "aB3d" * 16),
        "Keywords without values": ("", "password token secret bearer api_key "),
        "Only keys, non-ASCII between": ("", f"{key} é "),
        "Only passwords": ("", "password=hunter2 "),
        "Only references": ("", "token = get_token() "),
        "Chained labels": ("", "token="),
        "One endless name": ("", "password_token_key"),
        "One endless list of keys": ("api_keys: [", '"aB3dE5gH7jK9", '),
        "Names before numbers": ("", "the password for a1 token b2 "),
        "One endless table": ("user,password\n", "bob,aB3dE5gH7jK9\n"),
        "Only headers of tables": ("", "user,password\n"),
        "Login commands without a password": ("", "mysql -u root docker login "),
        "Only private key headers": ("", PEM_HEADER),
        "Only URL openings": ("", "://a:"),
    }
    redact = Redactor()
    print(f"First call: {cpu_seconds(redact, 'label') * 1e3:.1f} ms")
    labels = "\n".join(f"Read src/module_{number}.py" for number in range(50_000))
    seconds = cpu_seconds(lambda text: list(map(redact, text.splitlines())), labels)
    print(f"Short clean string: {seconds / 50_000 * 1e6:.1f} µs\n")

    print(f"{'MB/s':34}" + "".join(f"{size:>7g} MB" for size in sizes))
    slowest = float("inf")
    for name, (start, unit) in texts.items():
        redact(start + repeated(unit, MB / 10) + unit)  # rules compile on first use
        speeds = [speed(redact, start + repeated(unit, size * MB)) for size in sizes]
        slowest = min(slowest, *speeds)
        print(f"{name:34}" + "".join(f"{value:10.1f}" for value in speeds))

    peer = None
    if options.detect_secrets:
        peer = ("detect-secrets", peer_speed(options.detect_secrets, source[:PEER_SAMPLE_BYTES]))
        print(f"\ndetect-secrets, on source: {peer[1]:.2f} MB/s")
    figure("Redaction of source code", speed(redact, source), "MB/s", peer, at_least=15)
    figure("Redaction of the slowest text: nothing but secrets", slowest, "MB/s")


if __name__ == "__main__":
    main()
