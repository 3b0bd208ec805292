"""`ctxwatch proxy`. A client waits for it to start, so it imports no framework."""

import argparse
import os
from typing import NoReturn

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.proxy.pipes import warn

MIN_RESULT_TOKENS = 200  # below this, the note on what was left out would not fit
_FAILED, _USAGE = 1, 2


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        warn(f"{message}. See `ctxwatch proxy --help`.")
        raise SystemExit(_USAGE)


def _limit(text: str) -> int:
    if not text.isdecimal() or int(text) < MIN_RESULT_TOKENS:
        raise argparse.ArgumentTypeError(f"must be a whole number from {MIN_RESULT_TOKENS} up")
    return int(text)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="ctxwatch proxy",
        usage="%(prog)s [OPTIONS] -- COMMAND...\n       %(prog)s [OPTIONS] --url URL",
        description="Stand between an MCP client and a server, and record the tool calls as a run.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--name", default="", help="the server's name in reports; by default, the one it gives")
    add("--url", help="the address of a streamable HTTP server")
    add(
        "--header",
        action="append",
        default=[],
        metavar="'NAME: VALUE'",
        help="send this with every HTTP request; ${VARIABLE} is taken from the environment",
    )
    add(
        "--max-result-tokens",
        type=_limit,
        default=0,
        metavar="N",
        help="store a larger text result, and pass on only its start, its end and a handle",
    )
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = build_parser()
    options = parser.parse_args(arguments)
    if options.command[:1] == ["--"]:
        del options.command[0]
    if bool(options.command) == (options.url is not None):
        parser.error("Give either a server's command after --, or --url")
    if options.header and options.command:
        parser.error("--header goes with --url")
    return options


def run_and_exit(arguments: list[str]) -> NoReturn:
    options = _parse(arguments)
    try:
        if options.command:
            from ctxwatch.proxy import stdio

            code = stdio.relay(options.command, options.name, options.max_result_tokens)
        else:
            from ctxwatch.proxy import http

            code = http.relay(options.url, options.header, options.name, options.max_result_tokens)
    except CtxwatchError as error:
        warn(str(error))
        code = _FAILED
    if code < 0:
        from ctxwatch.proxy.processes import die_by

        die_by(-code)
    os._exit(code if code >= 0 else 128 - code)  # a thread may still be waiting for input
