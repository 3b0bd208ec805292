# Hand the arguments to main.py, on the first Python that is new enough for it.
here=$(dirname -- "$0")

# The project's own comes first, as a version manager's shim is slow to start.
for python in "$here/../../.venv/bin/python" python3 python \
    python3.15 python3.14 python3.13 python3.12 python3.11 python3.10 python3.9; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 9))' </dev/null >/dev/null 2>&1; then
        exec "$python" "$here/main.py" "$@"
    fi
done
echo "set-up failed: there is no Python 3.9 or newer on PATH" >&2
exit 1
