#!/usr/bin/env bash
# Compares the recommended AMI with the one in baseline-ami.txt, and always sweeps:
#   ci/nightly.sh CLUSTER [more arguments of eksdrill compare]
# It needs eksdrill on PATH and the usual AWS variables, and exits as compare does.
set -uo pipefail
cluster=${1:?usage: ci/nightly.sh CLUSTER [ARGUMENTS...]}
shift
baselines=$(dirname "$0")/baseline-ami.txt
out=${EKSDRILL_OUT:-eksdrill-results/nightly}

baseline=$(grep -v '^[[:space:]]*#' "$baselines" | grep -o 'ami-[0-9a-f]*')
if [[ $baseline != ami-* || $baseline == *$'\n'* ]]; then
  echo "nightly: put the id of the AMI that you run now, and no other, into $baselines" >&2
  exit 2
fi

eksdrill compare --backend eks --cluster "$cluster" --baseline "$baseline" --candidate recommended --out "$out" "$@"
verdict=$?
if [[ -n ${GITHUB_STEP_SUMMARY-} && -f $out/summary.md ]]; then
  cat "$out/summary.md" >>"$GITHUB_STEP_SUMMARY"
fi
eksdrill sweep --cluster "$cluster" --delete || exit 2
exit "$verdict"
