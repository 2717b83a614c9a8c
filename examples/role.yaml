# All that rollcheck needs to deploy and gate Deployments, Jobs, Services and ConfigMaps in one namespace.
# docs/permissions.md says what each rule is for, and what happens without it.
# It reads no Secrets, so their values are not hidden in a pod's log. role-extras.yaml adds that.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollcheck
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollcheck
rules:
  # The kinds in your manifests. Add yours, with the same verbs.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch, create, patch]
  # delete is for running hooks anew, and for --replace-jobs. Hooks that are Pods need the same on pods.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch]
  # ConfigMaps also hold the run record. delete is for pruning old records.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, create, patch, delete]
  # Following a rollout to its pods, and explaining a failure.
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Seeing that replaced pods have left their Services, before an after or verify step.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  # Leaving an autoscaled replica count alone.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rollcheck
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rollcheck}
subjects:
  - {kind: ServiceAccount, name: rollcheck}
