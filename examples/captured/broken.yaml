# What a deploy of examples/broken left in a real cluster. Made by scripts/demo --capture.
apiVersion: v1
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-30T04:08:17Z"
    generation: 1
    labels:
      rollcheck.dev/run-id: c9d32f33-891a-420f-a043-93224d680bb2
    name: orders
    namespace: demo-31056
    resourceVersion: "8199"
    uid: 04379181-7f5a-4001-838b-dadd5239e358
  spec:
    progressDeadlineSeconds: 600
    replicas: 2
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: orders
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: orders
      spec:
        containers:
        - command:
          - sh
          - -c
          - |
            echo "connected to the database"
            echo "fatal: no such table orders"
            exit 7
          image: busybox:1.36
          imagePullPolicy: IfNotPresent
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T04:08:17Z"
      lastUpdateTime: "2026-12-30T04:08:17Z"
      message: Deployment does not have minimum availability.
      reason: MinimumReplicasUnavailable
      status: "False"
      type: Available
    - lastTransitionTime: "2026-12-30T04:08:17Z"
      lastUpdateTime: "2026-12-30T04:08:18Z"
      message: ReplicaSet "orders-58b65b45d8" is progressing.
      reason: ReplicaSetUpdated
      status: "True"
      type: Progressing
    observedGeneration: 1
    replicas: 2
    unavailableReplicas: 2
    updatedReplicas: 2
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      deployment.kubernetes.io/desired-replicas: "2"
      deployment.kubernetes.io/max-replicas: "3"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-30T04:08:17Z"
    generation: 1
    labels:
      app: orders
      pod-template-hash: 58b65b45d8
    name: orders-58b65b45d8
    namespace: demo-31056
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: orders
      uid: 04379181-7f5a-4001-838b-dadd5239e358
    resourceVersion: "8198"
    uid: 055cec30-faa1-484e-96f5-e244f7912443
  spec:
    replicas: 2
    selector:
      matchLabels:
        app: orders
        pod-template-hash: 58b65b45d8
    template:
      metadata:
        labels:
          app: orders
          pod-template-hash: 58b65b45d8
      spec:
        containers:
        - command:
          - sh
          - -c
          - |
            echo "connected to the database"
            echo "fatal: no such table orders"
            exit 7
          image: busybox:1.36
          imagePullPolicy: IfNotPresent
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    fullyLabeledReplicas: 2
    observedGeneration: 1
    replicas: 2
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-30T04:08:17Z"
    generateName: orders-58b65b45d8-
    generation: 1
    labels:
      app: orders
      pod-template-hash: 58b65b45d8
    name: orders-58b65b45d8-4tmgf
    namespace: demo-31056
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: orders-58b65b45d8
      uid: 055cec30-faa1-484e-96f5-e244f7912443
    resourceVersion: "8233"
    uid: 86eedb54-2bce-488e-a6a9-ef83c1ecacdf
  spec:
    containers:
    - command:
      - sh
      - -c
      - |
        echo "connected to the database"
        echo "fatal: no such table orders"
        exit 7
      image: busybox:1.36
      imagePullPolicy: IfNotPresent
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-2xz68
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node-1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-2xz68
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:08:19Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:08:18Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:08:18Z"
      message: 'containers with unready status: [app]'
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:08:18Z"
      message: 'containers with unready status: [app]'
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:08:17Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://24057d757953a3c8c54d8215f48e7342cbedac3615528908f6df794ecca8ab0c
      image: docker.io/library/busybox:1.35
      imageID: sha256:9cc57feee8e2e378c61300ffce9c26417a14ad93b8cba386d5c4855fb9f4a60e
      lastState:
        terminated:
          containerID: containerd://94e05fd8e7c820463e7e0dce51a6f17dfb1fba56a1f7edab0002c97e22fe0fc9
          exitCode: 7
          finishedAt: "2026-12-30T04:08:20Z"
          reason: Error
          startedAt: "2026-12-30T04:08:20Z"
      name: app
      ready: false
      resources: {}
      restartCount: 2
      started: false
      state:
        terminated:
          containerID: containerd://24057d757953a3c8c54d8215f48e7342cbedac3615528908f6df794ecca8ab0c
          exitCode: 7
          finishedAt: "2026-12-30T04:08:31Z"
          reason: Error
          startedAt: "2026-12-30T04:08:31Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-2xz68
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.244.0.1
    hostIPs:
    - ip: 10.244.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.0.41
    podIPs:
    - ip: 10.244.0.41
    qosClass: BestEffort
    startTime: "2026-12-30T04:08:18Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-30T04:08:17Z"
    generateName: orders-58b65b45d8-
    generation: 1
    labels:
      app: orders
      pod-template-hash: 58b65b45d8
    name: orders-58b65b45d8-r7gwk
    namespace: demo-31056
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: orders-58b65b45d8
      uid: 055cec30-faa1-484e-96f5-e244f7912443
    resourceVersion: "8229"
    uid: 6da7e9b0-a0a0-4f8b-ac4c-f7b52c2e877b
  spec:
    containers:
    - command:
      - sh
      - -c
      - |
        echo "connected to the database"
        echo "fatal: no such table orders"
        exit 7
      image: busybox:1.36
      imagePullPolicy: IfNotPresent
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-gnmx4
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node-1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-gnmx4
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:08:19Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:08:17Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:08:17Z"
      message: 'containers with unready status: [app]'
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:08:17Z"
      message: 'containers with unready status: [app]'
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:08:17Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://d7b580dea5ce6ddbc592d16e02a662d7098a3de02977ebf1391572d93683b59c
      image: docker.io/library/busybox:1.35
      imageID: sha256:9cc57feee8e2e378c61300ffce9c26417a14ad93b8cba386d5c4855fb9f4a60e
      lastState:
        terminated:
          containerID: containerd://d7b580dea5ce6ddbc592d16e02a662d7098a3de02977ebf1391572d93683b59c
          exitCode: 7
          finishedAt: "2026-12-30T04:08:20Z"
          reason: Error
          startedAt: "2026-12-30T04:08:20Z"
      name: app
      ready: false
      resources: {}
      restartCount: 1
      started: false
      state:
        waiting:
          message: back-off 10s restarting failed container=app pod=orders-58b65b45d8-r7gwk_demo-31056(6da7e9b0-a0a0-4f8b-ac4c-f7b52c2e877b)
          reason: CrashLoopBackOff
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-gnmx4
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.244.0.1
    hostIPs:
    - ip: 10.244.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.0.40
    podIPs:
    - ip: 10.244.0.40
    qosClass: BestEffort
    startTime: "2026-12-30T04:08:17Z"
kind: List
metadata:
  resourceVersion: ""
