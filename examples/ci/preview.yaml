# Gives each pull request a namespace: created when it opens, updated by each push, and deleted when it closes.
# Copy it to .github/workflows/. It expects a secret KUBECONFIG with a kubeconfig's content, whose account may create
# and delete namespaces, and a variable ROLLCHECK_GIT with the URL of rollcheck's repository.
name: Preview
on:
  pull_request:
    types: [opened, reopened, synchronize, closed]

# A run that is cancelled leaves nothing that the next one does not know of.
concurrency:
  group: preview-${{ github.event.number }}
  cancel-in-progress: true

env:
  ROLLCHECK_APP: preview
  ROLLCHECK_NAMESPACE: pr-${{ github.event.number }}
  KUBECONFIG: ${{ github.workspace }}/kubeconfig

jobs:
  preview:
    # A fork's pull request gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --git "${{ vars.ROLLCHECK_GIT }}"
      - run: printenv CONTENT >"$KUBECONFIG"
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
      - if: github.event.action != 'closed'
        run: rollcheck deploy -f manifests/ --create-namespace --prune
      # A preview's claims hold nothing worth keeping.
      - if: github.event.action == 'closed'
        run: rollcheck delete --allow DataLoss
