#!/usr/bin/env bash
# Runs cfn-lint on the CloudFormation templates: the one on PATH, or else conda-forge's.
set -euo pipefail
cd "$(dirname "$0")/cloudformation"
if command -v cfn-lint >/dev/null; then
  exec cfn-lint ./*.yaml
fi
if ! command -v micromamba >/dev/null; then
  echo "lint-templates: install cfn-lint (pipx install cfn-lint) or micromamba" >&2
  exit 2
fi
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/eksdrill-ci/cfn-lint
[[ -x $prefix/bin/python ]] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge cfn-lint=1.47.1 >/dev/null
# That package's own launcher names a module that it does not have.
exec "$prefix/bin/python" -W ignore -c 'from cfnlint.runner import main; main()' ./*.yaml
