# Deploys in one job and gates in another. Copy it to .gitlab-ci.yml.
# It expects a file variable KUBECONFIG, and a variable ROLLCHECK_GIT with the URL of rollcheck's repository.
stages: [deploy, gate]

default:
  image: rust:1
  before_script:
    - cargo install --locked --git "$ROLLCHECK_GIT"

variables:
  ROLLCHECK_RUN_ID: gl-$CI_PIPELINE_ID
  ROLLCHECK_NAMESPACE: shop

deploy:
  stage: deploy
  script:
    - rollcheck deploy -f manifests/ --status-check=false

gate:
  stage: gate
  script:
    - rollcheck status --deadline 5m --junit rollcheck.xml
  artifacts:
    when: always
    reports:
      junit: rollcheck.xml
