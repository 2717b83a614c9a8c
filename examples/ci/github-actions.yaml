# Deploys in one job and gates in another. Copy it to .github/workflows/, and replace OWNER and VERSION with the owner
# of rollcheck's repository and a release's tag. It expects a secret KUBECONFIG with a kubeconfig's content.
name: Deploy
on:
  push:
    branches: [main]

env:
  ROLLCHECK_RUN_ID: gh-${{ github.run_id }}
  ROLLCHECK_NAMESPACE: shop
  KUBECONFIG: ${{ github.workspace }}/kubeconfig

jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: printenv CONTENT >"$KUBECONFIG"
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
      - uses: OWNER/rollcheck@VERSION
        with:
          filename: manifests/
          diff-summary: true
          status-check: false

  gate:
    needs: deploy
    runs-on: ubuntu-latest
    steps:
      - run: printenv CONTENT >"$KUBECONFIG"
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
      - uses: OWNER/rollcheck@VERSION
        with:
          command: status
          deadline: 5m
