# Gives each pull request a namespace: created when it opens, updated by each push, and deleted when it closes.
# Copy it to .github/workflows/, and replace OWNER and VERSION with the owner of rollcheck's repository and a release's
# tag. It expects a secret KUBECONFIG with a kubeconfig's content, whose account may create and delete namespaces.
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
      - run: printenv CONTENT >"$KUBECONFIG"
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
      - if: github.event.action != 'closed'
        uses: OWNER/rollcheck@VERSION
        with:
          filename: manifests/
          create-namespace: true
          prune: true
      # A preview's claims hold nothing worth keeping.
      - if: github.event.action == 'closed'
        uses: OWNER/rollcheck@VERSION
        with:
          command: delete
          allow: DataLoss
