name: sweep

on:
  schedule:
    - cron: "43 */6 * * *"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write

concurrency: sweep

jobs:
  sweep:
    # Forks, and repositories that have not been set up, have no cluster.
    if: vars.EKSDRILL_CLUSTER != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 20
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
      - run: eksdrill sweep --cluster "$CLUSTER" --delete
