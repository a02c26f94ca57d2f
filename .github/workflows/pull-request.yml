name: pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  drills:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        backend: [local, kind]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/cache@v4
        with:
          path: ~/.cache/eksdrill
          key: programs-${{ matrix.backend }}-${{ hashFiles('harness/internal/assets/**', 'fakes/node/**') }}
          restore-keys: programs-${{ matrix.backend }}-
      - name: Allow user namespaces, and start a user session that can grant a cgroup
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 fs.inotify.max_user_instances=1024
          sudo loginctl enable-linger "$USER"
          sudo systemctl start "user@$(id -u).service"
          echo "XDG_RUNTIME_DIR=/run/user/$(id -u)" >>"$GITHUB_ENV"
      - if: matrix.backend == 'local'
        run: make lint test
      # As root, so that the clock can reach into Docker's containers.
      - if: matrix.backend == 'kind'
        run: |
          make programs
          sudo env "PATH=$PATH" "XDG_CACHE_HOME=$HOME/.cache" bin/eksdrill run --backend kind --label-filter headline --out eksdrill-results/kind
          cat eksdrill-results/kind/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: failure() && matrix.backend == 'kind'
        uses: actions/upload-artifact@v4
        with:
          name: eksdrill-report
          path: eksdrill-results
