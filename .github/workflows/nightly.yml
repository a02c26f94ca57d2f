name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write

concurrency: nightly

jobs:
  nightly:
    # Forks, and repositories that have not been set up, have no cluster.
    if: vars.EKSDRILL_CLUSTER != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 220
    env:
      CLUSTER: ${{ vars.EKSDRILL_CLUSTER }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/eksdrill-on-aws
        with:
          role: ${{ vars.EKSDRILL_ROLE_ARN }}
          region: ${{ vars.EKSDRILL_REGION }}
          account: ${{ vars.EKSDRILL_ACCOUNT }}
      - run: ci/nightly.sh "$CLUSTER" --check examples/check-job.yaml
        timeout-minutes: 190
      - name: Sweep, even after a timeout or a cancellation
        if: always()
        run: eksdrill sweep --cluster "$CLUSTER" --delete
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: eksdrill-report
          path: eksdrill-results/nightly
