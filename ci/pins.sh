#!/usr/bin/env bash
# Runs a go command on one release's pinned module, tidies it and stores it again:
#   ci/pins.sh 1.37 get sigs.k8s.io/aws-iam-authenticator@v0.7.21
set -euo pipefail
cd "$(dirname "$0")/.."
pins=$PWD/harness/internal/assets/pins/$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$pins.mod" "$work/go.mod"
cp "$pins.sum" "$work/go.sum"
if grep -q aws-iam-authenticator "$work/go.mod"; then
  # eksdrill's own node programs are built in this module too.
  mkdir "$work/fakes"
  cp -r fakes/node "$work/fakes"
  cp -r internal "$work"
  find "$work" -name '*_test.go' -delete
fi
cd "$work"
if (($#)); then go "$@"; fi
go mod tidy
cp go.mod "$pins.mod"
cp go.sum "$pins.sum"
