# Usage: scripts/test.ps1 [--frameworks] [PYTEST ARGS]
# Set up whatever is missing, then run all checks and tests. --frameworks adds the SDK's recipes.
$python = & "$PSScriptRoot/bootstrap/find_python.ps1"
if (-not $python) { exit 1 }
& $python "$PSScriptRoot/bootstrap/main.py" test @args
exit $LASTEXITCODE
