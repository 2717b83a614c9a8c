# Deploys in one job and gates in another. Copy it to .gitlab-ci.yml. It expects a file variable KUBECONFIG, and either
#   - JOB_IMAGE, the image of one of rollcheck's releases, which also has kustomize and Helm; or
#   - ROLLCHECK_GIT, the https URL of rollcheck's repository, and ROLLCHECK_VERSION, a tag or a branch. That release is
#     downloaded and checked against its checksum. Only if there is no such release is rollcheck compiled.
stages: [deploy, gate]

default:
  image: $JOB_IMAGE
  before_script:
    - |
      if ! command -v rollcheck; then
        tools=$(mktemp -d)
        git clone --quiet --depth 1 --branch "$ROLLCHECK_VERSION" "$ROLLCHECK_GIT" "$tools/source"
        "$tools/source/scripts/install" --or-build "$ROLLCHECK_GIT" "$ROLLCHECK_VERSION" "$tools"
        export PATH="$tools/bin:$PATH"
      fi

variables:
  JOB_IMAGE: rust:1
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
