# A Skaffold config for examples/. From this folder:
#
#   rollcheck deploy -f skaffold.example.yaml
#   rollcheck deploy -f skaffold.example.yaml -p patient
#
# Named skaffold.yaml, it is read with no -f at all. docs/skaffold.md lists the keys that rollcheck reads.
apiVersion: skaffold/v4beta11
kind: Config
metadata:
  name: examples

manifests:
  # Files, folders and patterns, relative to the working directory.
  rawYaml:
    - examples/healthy
    - examples/waits-for-database/*.yaml

deploy:
  kubectl: {}
  # The default for --deadline.
  statusCheckDeadlineSeconds: 180

profiles:
  # For apps that crash until something outside the run is up: only the deadline fails them.
  - name: patient
    deploy:
      tolerateFailuresUntilDeadline: true
      statusCheckDeadlineSeconds: 300
