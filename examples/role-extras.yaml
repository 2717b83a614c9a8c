# What rollcheck can use beyond examples/role.yaml. Without a rule it skips that check, and says so in one line.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollcheck-extras
rules:
  # The other ends of links.
  - apiGroups: [""]
    resources: [serviceaccounts, persistentvolumeclaims, limitranges]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
  - apiGroups: [networking.k8s.io, gateway.networking.k8s.io]
    resources: [ingresses, httproutes]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  # Whether a pull secret or a certificate exists, and which Services an unready workload's Secrets name.
  # Without it, a Secret's value is not hidden if a pod prints it.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  # rollcheck.dev/check-http.
  - apiGroups: [""]
    resources: [services/proxy]
    verbs: [get]
  # Awaiting the analysis of a Canary that is not in the manifests.
  - apiGroups: [flagger.app]
    resources: [canaries]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rollcheck-extras
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rollcheck-extras}
subjects:
  - {kind: ServiceAccount, name: rollcheck}
