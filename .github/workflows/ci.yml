name: CI
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      # The runner has kind, kubectl, kustomize, Helm and shellcheck already.
      - run: |
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.7
          echo "$(go env GOPATH)/bin" >>"$GITHUB_PATH"
      - run: |
          GOBIN=$RUNNER_TEMP/helm3 go install helm.sh/helm/v3/cmd/helm@v3.19.0
          echo "TEST_HELM3=$RUNNER_TEMP/helm3/helm" >>"$GITHUB_ENV"
      - run: rustup update stable
      - run: .ci/run
        env:
          TEST_WITHOUT: own-cluster # The runner has cgroup v2, so the cluster is kind's.

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: kind create cluster --wait 2m
      - id: deploy
        uses: ./
        with:
          filename: examples/healthy
          namespace: shop
          create-namespace: true
          diff-summary: true
      - uses: ./
        with:
          command: status
          namespace: shop
          run-id: ${{ steps.deploy.outputs.run-id }}
