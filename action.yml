name: tipover
description: Fails a pull request that makes a system's timeouts, retries, queues or capacity worse
inputs:
  model:
    description: The model file, from the root of the checkout
    required: true
  base:
    description: The commit to compare with. By default, the one that the pull request has been merged into
    default: ""
  tolerance:
    description: The share by which an exit or a tip load may fall
    default: 10%
  comment:
    description: Whether to comment on a pull request that is not the same. Needs `pull-requests` set to `write`
    default: "false"
runs:
  using: composite
  steps:
    - name: Build tipover, unless it is on the PATH
      shell: bash
      run: command -v tipover || cargo install --locked --path "$GITHUB_ACTION_PATH"
    - name: Compare
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/integrations/github.sh"
      env:
        MODEL: ${{ inputs.model }}
        CHOSEN_BASE: ${{ inputs.base }}
        BASE: ${{ github.event.pull_request.base.sha }}
        TIP: ${{ github.event.pull_request.head.sha }}
        TOLERANCE: ${{ inputs.tolerance }}
        PULL_REQUEST: ${{ inputs.comment == 'true' && github.event.pull_request.number || '' }}
        GH_TOKEN: ${{ github.token }}
