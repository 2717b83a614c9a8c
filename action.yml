name: rollcheck
description: Apply Kubernetes manifests, watch the rollout, and fail the job if it does not come up

inputs:
  command:
    description: deploy or status
    default: deploy
  filename:
    description: A file, folder, kustomization folder or Skaffold config
  namespace:
    description: The namespace for objects that name none
  run-id:
    description: The id to deploy under, or the run for status to wait for
  deadline:
    description: The time for the whole command, such as 5m
  args:
    description: Further arguments, one on each line

outputs:
  run-id:
    description: The run's id, for a later status
    value: ${{ steps.rollcheck.outputs.run-id }}
  verdict:
    description: stable, failed, badInput, deadlineExceeded, clusterError, superseded or interrupted
    value: ${{ steps.rollcheck.outputs.verdict }}

runs:
  using: composite
  steps:
    - name: Build rollcheck, unless it is on PATH
      shell: bash
      run: |
        if ! command -v rollcheck >/dev/null; then
          cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/rollcheck"
          echo "$RUNNER_TEMP/rollcheck/bin" >>"$GITHUB_PATH"
        fi
    # Inputs arrive as variables, so that the shell never reads them as code.
    - id: rollcheck
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        FILENAME: ${{ inputs.filename }}
        NAMESPACE: ${{ inputs.namespace }}
        RUN_ID: ${{ inputs.run-id }}
        DEADLINE: ${{ inputs.deadline }}
        ARGS: ${{ inputs.args }}
      run: |
        set -- "$COMMAND" ${FILENAME:+"--filename=$FILENAME"} ${NAMESPACE:+"--namespace=$NAMESPACE"} \
          ${RUN_ID:+"--run-id=$RUN_ID"} ${DEADLINE:+"--deadline=$DEADLINE"}
        while IFS= read -r line; do [ -z "$line" ] || set -- "$@" "$line"; done <<<"$ARGS"
        exec rollcheck "$@"
