# Output the path of the first Python that is new enough for main.py.
$ErrorActionPreference = 'Continue'

# Each is tried, because the python.exe that comes with Windows only points to its app store.
foreach ($python in Get-Command py, python3, python -CommandType Application -ErrorAction Ignore) {
    & $python.Source -c 'import sys; sys.exit(sys.version_info < (3, 9))' *> $null
    if ($LASTEXITCODE -eq 0) { return $python.Source }
}
[Console]::Error.WriteLine('set-up failed: there is no Python 3.9 or newer on PATH')
