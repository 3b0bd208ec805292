"""The `ctxwatch` command."""

import sys

_TERMINAL = "terminal_encoding"
_TAKE_TYPED_WORDS = (["search"], ["config"], ["pin"])


def _start_again_in_utf8() -> None:
    """Clients name folders in UTF-8 whatever the locale, and Python chooses only as it starts."""
    import os
    from contextlib import suppress

    given: list[str | bytes] = list(sys.orig_argv[1:])
    for place, word in enumerate(sys.orig_argv[1:] if sys.argv[1:2] in _TAKE_TYPED_WORDS else ()):
        try:
            os.fsencode(word).decode()
        except UnicodeDecodeError:
            given[place] = word.encode(errors="surrogateescape")
    options = ["-Xutf8", f"-X{_TERMINAL}={getattr(sys.stdout, 'encoding', 'ascii')}"]
    with suppress(OSError):
        os.execv(sys.executable, [sys.executable, *options, *given])


def _redirect_in_utf8() -> None:
    """For a pipe or a file, Windows would take its ANSI code page, which lacks most scripts."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        if not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)  # type: ignore[union-attr]


def main() -> None:
    if encoding := sys._xoptions.get(_TERMINAL):
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.reconfigure(encoding=encoding, errors="replace")  # type: ignore[union-attr]
    elif sys.getfilesystemencoding() != "utf-8":  # never on Windows and macOS
        _start_again_in_utf8()
    arguments = sys.argv[1:]
    # An agent waits for these two, so they start before any framework is imported.
    if arguments[:1] in (["hook"], ["statusline"]) and arguments[1:] not in (["-h"], ["--help"]):
        from ctxwatch.hooks.runner import run_and_exit

        run_and_exit(arguments)
    if arguments[:1] == ["proxy"]:
        from ctxwatch.proxy import main as proxy

        proxy.run_and_exit(arguments[1:])
    if arguments == ["bar"]:  # it runs all day, and would hold the framework in memory
        from ctxwatch.cli.commands import bar

        bar.run_and_exit()
    if not encoding:  # else the user chose a legacy locale
        _redirect_in_utf8()
    from ctxwatch.cli.app import run

    sys.exit(run(arguments))


if __name__ == "__main__":
    main()
