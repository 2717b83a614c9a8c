# All that rollcheck needs for --app, --prune, --rollback-on-failure, rollback and delete in one namespace.
# It takes the place of examples/role.yaml. docs/permissions.md says what each rule is for.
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
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, create, patch, delete]
  # Secrets also hold the app's inventory and revisions.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
  # Seeing that nothing uses what is to be deleted, and that no claim would go with it.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
  - apiGroups: [""]
    resources: [serviceaccounts, persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [networking.k8s.io, gateway.networking.k8s.io]
    resources: [ingresses, httproutes]
    verbs: [list]
  # delete is for a rollback, which replaces the pods that would stay broken.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  # The rest is as in examples/role.yaml.
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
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
