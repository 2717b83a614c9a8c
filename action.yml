name: rollcheck
description: Apply Kubernetes manifests, watch the rollout, and fail the job if it does not come up

inputs:
  command:
    description: deploy, diff, helm, status, rollback, history or delete
    default: deploy
  args:
    description: Further arguments, one on each line. For helm, they end with Helm's command line.
  diff-summary:
    description: true puts the diff into the step's summary. It goes with deploy and diff.
  version:
    description: The tag of the release to install. Without it, the rollcheck on PATH is used, or else the action's own version.

  # Each of these is the flag of its name. One that the command does not take fails the step.
  filename:
    description: A file, folder, kustomization folder or Skaffold config; one on each line
  namespace:
    description: The namespace for objects that name none
  context:
    description: The kubeconfig context
  run-id:
    description: The id to deploy under, or the run for status to wait for
  deadline:
    description: The time for the whole command, such as 5m
  images:
    description: Images to replace, as NAME=REFERENCE; one on each line
  profile:
    description: Skaffold profiles to activate; one on each line
  app:
    description: The app's name, which gives the objects an inventory and revisions
  prune:
    description: true deletes what has left the app's manifests, once the run is stable
  rollback-on-failure:
    description: true undoes a run that fails, and waits until the earlier release serves again
  create-namespace:
    description: true creates the namespace if it is missing
  allow:
    description: Codes of refusals to allow, such as DataLoss; one on each line
  strict:
    description: true refuses to go on if there is a doubt that is not allowed
  verify:
    description: true also runs the tests of phase verify
  restart-on-config-change:
    description: true restarts and gates the workloads whose ConfigMaps or Secrets change
  replace-jobs:
    description: true runs a Job anew that has failed or has a new template
  stable-for:
    description: How long every pod must stay up and ready, such as 30s
  status-check:
    description: false does not wait for the rollout, which leaves that to a later status
  dry-run:
    description: true changes nothing
  to:
    description: The revision for rollback to bring back
  exit-code:
    description: true makes diff fail if anything would change
  junit:
    description: A file to write the report to, as JUnit XML

outputs:
  run-id:
    description: The run's id, for a later status
    value: ${{ steps.rollcheck.outputs.run-id }}
  verdict:
    description: stable, failed, incomplete, badInput, deadlineExceeded, clusterError, superseded or interrupted. A diff has none.
    value: ${{ steps.rollcheck.outputs.verdict }}
  diff-file:
    description: With diff-summary, the path of the diff as Markdown, which fits a pull request comment
    value: ${{ steps.rollcheck.outputs.diff-file }}

# Inputs arrive as variables, so that the shell never reads them as code.
runs:
  using: composite
  steps:
    - name: Install rollcheck
      shell: bash
      env:
        REPOSITORY: ${{ github.action_repository || github.repository }}
        OWN_VERSION: ${{ github.action_ref }}
        VERSION: ${{ inputs.version }}
      run: |
        if [ -n "$VERSION" ]; then
          sh "$GITHUB_ACTION_PATH/scripts/install" "$GITHUB_SERVER_URL/$REPOSITORY" "$VERSION" "$RUNNER_TEMP/rollcheck"
        elif ! command -v rollcheck >/dev/null; then
          sh "$GITHUB_ACTION_PATH/scripts/install" --or-build "$GITHUB_SERVER_URL/$REPOSITORY" "$OWN_VERSION" "$RUNNER_TEMP/rollcheck"
        else
          exit 0
        fi
        echo "$RUNNER_TEMP/rollcheck/bin" >>"$GITHUB_PATH"
    - id: rollcheck
      shell: bash
      env:
        ROLLCHECK_INPUT_COMMAND: ${{ inputs.command }}
        ROLLCHECK_INPUT_ARGS: ${{ inputs.args }}
        ROLLCHECK_INPUT_DIFF_SUMMARY: ${{ inputs.diff-summary }}
        ROLLCHECK_INPUT_FILENAME: ${{ inputs.filename }}
        ROLLCHECK_INPUT_NAMESPACE: ${{ inputs.namespace }}
        ROLLCHECK_INPUT_CONTEXT: ${{ inputs.context }}
        ROLLCHECK_INPUT_RUN_ID: ${{ inputs.run-id }}
        ROLLCHECK_INPUT_DEADLINE: ${{ inputs.deadline }}
        ROLLCHECK_INPUT_IMAGES: ${{ inputs.images }}
        ROLLCHECK_INPUT_PROFILE: ${{ inputs.profile }}
        ROLLCHECK_INPUT_APP: ${{ inputs.app }}
        ROLLCHECK_INPUT_PRUNE: ${{ inputs.prune }}
        ROLLCHECK_INPUT_ROLLBACK_ON_FAILURE: ${{ inputs.rollback-on-failure }}
        ROLLCHECK_INPUT_CREATE_NAMESPACE: ${{ inputs.create-namespace }}
        ROLLCHECK_INPUT_ALLOW: ${{ inputs.allow }}
        ROLLCHECK_INPUT_STRICT: ${{ inputs.strict }}
        ROLLCHECK_INPUT_VERIFY: ${{ inputs.verify }}
        ROLLCHECK_INPUT_RESTART_ON_CONFIG_CHANGE: ${{ inputs.restart-on-config-change }}
        ROLLCHECK_INPUT_REPLACE_JOBS: ${{ inputs.replace-jobs }}
        ROLLCHECK_INPUT_STABLE_FOR: ${{ inputs.stable-for }}
        ROLLCHECK_INPUT_STATUS_CHECK: ${{ inputs.status-check }}
        ROLLCHECK_INPUT_DRY_RUN: ${{ inputs.dry-run }}
        ROLLCHECK_INPUT_TO: ${{ inputs.to }}
        ROLLCHECK_INPUT_EXIT_CODE: ${{ inputs.exit-code }}
        ROLLCHECK_INPUT_JUNIT: ${{ inputs.junit }}
      run: exec bash "$GITHUB_ACTION_PATH/scripts/action"
