# Deploys in one job and gates in another. Copy it to .github/workflows/.
# It expects a secret KUBECONFIG with a kubeconfig's content, and a variable ROLLCHECK_GIT with the
# URL of rollcheck's repository.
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
      - run: cargo install --locked --git "${{ vars.ROLLCHECK_GIT }}"
      - run: printenv CONTENT >"$KUBECONFIG"
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
      - run: rollcheck deploy -f manifests/ --status-check=false

  gate:
    needs: deploy
    runs-on: ubuntu-latest
    steps:
      - run: cargo install --locked --git "${{ vars.ROLLCHECK_GIT }}"
      - run: printenv CONTENT >"$KUBECONFIG"
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
      - run: rollcheck status --deadline 5m
