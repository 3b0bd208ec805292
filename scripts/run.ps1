# Usage: scripts/run.ps1 [ARGS]    Set up whatever is missing, then start `ctxwatch ARGS`.
$python = & "$PSScriptRoot/bootstrap/find_python.ps1"
if (-not $python) { exit 1 }
$main = "$PSScriptRoot/bootstrap/main.py"
# PowerShell does not pass a script's piped input on by itself.
if ($MyInvocation.ExpectingInput) { $input | & $python $main run @args }
else { & $python $main run @args }
exit $LASTEXITCODE
