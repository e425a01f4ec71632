#!/usr/bin/env bash
# Installs AgentCI from its locks into a virtual environment of its own, at $1. Both actions use it.
set -euo pipefail

refuse() {
  echo "::error title=AgentCI::$1"
  exit 2
}

target=$1
source=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
[[ -f $target/installed && $(<"$target/installed") == "$source" ]] && exit # by an earlier step of this job
cd "$source" # away from the workspace, whose modules and uv settings must have no say

[[ ${RUNNER_OS:-} != Windows ]] || refuse "AgentCI does not run on Windows. Use a Linux runner, such as ubuntu-latest."
for python in python3 python3.15 python3.14 python3.13 python3.12 python3.11 ""; do
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
done
[[ -n $python ]] || refuse "AgentCI needs Python 3.11 or later on the PATH. Put actions/setup-python before this step."

# Making a pip for the new environment takes as long as all the rest, so one that is there already is borrowed.
"$python" -I -m venv --clear --without-pip "$target"
if ! "$python" -I -c 'import pip, sys; sys.exit(int(pip.__version__.split(".")[0]) < 23)' 2>/dev/null; then
  with_pip=$(mktemp -d)
  trap 'rm -rf "$with_pip"' EXIT
  "$python" -I -m venv "$with_pip"
  python=$with_pip/bin/python
fi
"$python" -I -m pip --python "$target/bin/python" install -q --disable-pip-version-check --no-cache-dir --no-compile \
  --require-hashes -r requirements/build.txt

install() { "$target/bin/uv" --quiet --no-config --no-cache pip install --python "$target/bin/python" "$@"; }
install --require-hashes -r requirements/action.txt
install --no-deps --no-build-isolation .
echo "$source" >"$target/installed"
