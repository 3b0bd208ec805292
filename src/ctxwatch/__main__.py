"""The `ctxwatch` command."""

import sys


def main() -> None:
    arguments = sys.argv[1:]
    # An agent waits for these two, so they start before any framework is imported.
    if arguments[:1] in (["hook"], ["statusline"]) and arguments[1:] not in (["-h"], ["--help"]):
        from ctxwatch.hooks.guard import run_and_exit

        run_and_exit(arguments)
    if arguments[:1] == ["proxy"]:
        from ctxwatch.proxy import main as proxy

        proxy.run_and_exit(arguments[1:])
    if arguments == ["bar"]:  # it runs all day, and would hold the framework in memory
        from ctxwatch.cli.commands import bar

        bar.run_and_exit()
    from ctxwatch.cli.app import run

    sys.exit(run(arguments))


if __name__ == "__main__":
    main()
