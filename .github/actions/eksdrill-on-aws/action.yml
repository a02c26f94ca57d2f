name: eksdrill on AWS
description: Builds eksdrill, puts it on PATH, and assumes the workflow role.
inputs:
  role:
    description: The ARN of eksdrill-workflow.
    required: true
  region:
    description: The cluster's region.
    required: true
  account:
    description: The account that the role must be in.
    required: true
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version-file: go.mod
    - shell: bash
      run: make build && echo "$PWD/bin" >>"$GITHUB_PATH"
    - uses: aws-actions/configure-aws-credentials@v6
      with:
        role-to-assume: ${{ inputs.role }}
        aws-region: ${{ inputs.region }}
        allowed-account-ids: ${{ inputs.account }}
        # Longer than any job, so that the sweep at its end still has credentials.
        role-duration-seconds: 14400
