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
    # Inputs arrive as variables, so that the shell never reads them as code. Their prefix keeps them from
    # replacing the job's own, which a Skaffold config or a credential plugin may read.
    - id: rollcheck
      shell: bash
      env:
        ROLLCHECK_INPUT_COMMAND: ${{ inputs.command }}
        ROLLCHECK_INPUT_FILENAME: ${{ inputs.filename }}
        ROLLCHECK_INPUT_NAMESPACE: ${{ inputs.namespace }}
        ROLLCHECK_INPUT_RUN_ID: ${{ inputs.run-id }}
        ROLLCHECK_INPUT_DEADLINE: ${{ inputs.deadline }}
        ROLLCHECK_INPUT_ARGS: ${{ inputs.args }}
      run: |
        set -- "$ROLLCHECK_INPUT_COMMAND" \
          ${ROLLCHECK_INPUT_FILENAME:+"--filename=$ROLLCHECK_INPUT_FILENAME"} \
          ${ROLLCHECK_INPUT_NAMESPACE:+"--namespace=$ROLLCHECK_INPUT_NAMESPACE"} \
          ${ROLLCHECK_INPUT_RUN_ID:+"--run-id=$ROLLCHECK_INPUT_RUN_ID"} \
          ${ROLLCHECK_INPUT_DEADLINE:+"--deadline=$ROLLCHECK_INPUT_DEADLINE"}
        while IFS= read -r rollcheck_arg; do
          [ -z "$rollcheck_arg" ] || set -- "$@" "$rollcheck_arg"
        done <<<"$ROLLCHECK_INPUT_ARGS"
        exec rollcheck "$@"
