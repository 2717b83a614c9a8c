# What a deploy of examples/bad-release left in a real cluster. Made by scripts/demo --capture.
apiVersion: v1
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "2"
    creationTimestamp: "2026-12-30T04:07:45Z"
    generation: 2
    labels:
      rollcheck.dev/run-id: f6004088-da6b-405a-94a8-35c896539098
    name: web
    namespace: demo-31056
    resourceVersion: "8085"
    uid: f7b8a6c9-3583-4991-a1e7-5329426e3daf
  spec:
    progressDeadlineSeconds: 600
    replicas: 2
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - command:
          - sh
          - -c
          - 'echo ''fatal: cannot parse the new template''; exit 1'
          image: busybox:1.36
          imagePullPolicy: IfNotPresent
          name: app
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /
              port: 8080
              scheme: HTTP
            periodSeconds: 1
            successThreshold: 1
            timeoutSeconds: 1
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          volumeMounts:
          - mountPath: /pages
            name: pages
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 2
        volumes:
        - configMap:
            defaultMode: 420
            name: web-pages
          name: pages
  status:
    availableReplicas: 2
    conditions:
    - lastTransitionTime: "2026-12-30T04:07:47Z"
      lastUpdateTime: "2026-12-30T04:07:47Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-30T04:07:45Z"
      lastUpdateTime: "2026-12-30T04:07:53Z"
      message: ReplicaSet "web-c5fdb4b7d" is progressing.
      reason: ReplicaSetUpdated
      status: "True"
      type: Progressing
    observedGeneration: 2
    readyReplicas: 2
    replicas: 3
    unavailableReplicas: 1
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      deployment.kubernetes.io/desired-replicas: "2"
      deployment.kubernetes.io/max-replicas: "3"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-30T04:07:45Z"
    generation: 1
    labels:
      app: web
      pod-template-hash: 89f644847
    name: web-89f644847
    namespace: demo-31056
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: web
      uid: f7b8a6c9-3583-4991-a1e7-5329426e3daf
    resourceVersion: "8062"
    uid: 6ce8a03f-29d6-4ecb-8c5e-74eee9d6bddb
  spec:
    replicas: 2
    selector:
      matchLabels:
        app: web
        pod-template-hash: 89f644847
    template:
      metadata:
        labels:
          app: web
          pod-template-hash: 89f644847
      spec:
        containers:
        - command:
          - httpd
          - -f
          - -p
          - "8080"
          - -h
          - /pages
          image: busybox:1.36
          imagePullPolicy: IfNotPresent
          name: app
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /
              port: 8080
              scheme: HTTP
            periodSeconds: 1
            successThreshold: 1
            timeoutSeconds: 1
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          volumeMounts:
          - mountPath: /pages
            name: pages
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 2
        volumes:
        - configMap:
            defaultMode: 420
            name: web-pages
          name: pages
  status:
    availableReplicas: 2
    fullyLabeledReplicas: 2
    observedGeneration: 1
    readyReplicas: 2
    replicas: 2
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      deployment.kubernetes.io/desired-replicas: "2"
      deployment.kubernetes.io/max-replicas: "3"
      deployment.kubernetes.io/revision: "2"
    creationTimestamp: "2026-12-30T04:07:53Z"
    generation: 1
    labels:
      app: web
      pod-template-hash: c5fdb4b7d
    name: web-c5fdb4b7d
    namespace: demo-31056
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: web
      uid: f7b8a6c9-3583-4991-a1e7-5329426e3daf
    resourceVersion: "8083"
    uid: 1ee2df03-59ff-4e6e-be92-0378ef881a3d
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: web
        pod-template-hash: c5fdb4b7d
    template:
      metadata:
        labels:
          app: web
          pod-template-hash: c5fdb4b7d
      spec:
        containers:
        - command:
          - sh
          - -c
          - 'echo ''fatal: cannot parse the new template''; exit 1'
          image: busybox:1.36
          imagePullPolicy: IfNotPresent
          name: app
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /
              port: 8080
              scheme: HTTP
            periodSeconds: 1
            successThreshold: 1
            timeoutSeconds: 1
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          volumeMounts:
          - mountPath: /pages
            name: pages
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 2
        volumes:
        - configMap:
            defaultMode: 420
            name: web-pages
          name: pages
  status:
    fullyLabeledReplicas: 1
    observedGeneration: 1
    replicas: 1
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-30T04:07:45Z"
    generateName: web-89f644847-
    generation: 1
    labels:
      app: web
      pod-template-hash: 89f644847
    name: web-89f644847-kn8m7
    namespace: demo-31056
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: web-89f644847
      uid: 6ce8a03f-29d6-4ecb-8c5e-74eee9d6bddb
    resourceVersion: "8058"
    uid: 7db78c5d-3de9-4b22-a753-ef0ed9adfd84
  spec:
    containers:
    - command:
      - httpd
      - -f
      - -p
      - "8080"
      - -h
      - /pages
      image: busybox:1.36
      imagePullPolicy: IfNotPresent
      name: app
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /
          port: 8080
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        timeoutSeconds: 1
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /pages
        name: pages
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-b4xf7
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
    terminationGracePeriodSeconds: 2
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
    - configMap:
        defaultMode: 420
        name: web-pages
      name: pages
    - name: kube-api-access-b4xf7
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
      lastTransitionTime: "2026-12-30T04:07:47Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:07:45Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:07:47Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:07:47Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:07:45Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://b9708549498a8e710f1b14ca66c67e5afe2f760298f49854d64820485b59a6f9
      image: docker.io/library/busybox:1.35
      imageID: sha256:9cc57feee8e2e378c61300ffce9c26417a14ad93b8cba386d5c4855fb9f4a60e
      lastState: {}
      name: app
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T04:07:46Z"
      volumeMounts:
      - mountPath: /pages
        name: pages
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-b4xf7
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.244.0.1
    hostIPs:
    - ip: 10.244.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.0.37
    podIPs:
    - ip: 10.244.0.37
    qosClass: BestEffort
    startTime: "2026-12-30T04:07:45Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-30T04:07:45Z"
    generateName: web-89f644847-
    generation: 1
    labels:
      app: web
      pod-template-hash: 89f644847
    name: web-89f644847-s9ssr
    namespace: demo-31056
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: web-89f644847
      uid: 6ce8a03f-29d6-4ecb-8c5e-74eee9d6bddb
    resourceVersion: "8054"
    uid: 75a3b73b-b3d6-4b59-8a9b-f94ae00cb42e
  spec:
    containers:
    - command:
      - httpd
      - -f
      - -p
      - "8080"
      - -h
      - /pages
      image: busybox:1.36
      imagePullPolicy: IfNotPresent
      name: app
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /
          port: 8080
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        timeoutSeconds: 1
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /pages
        name: pages
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-xxc8r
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
    terminationGracePeriodSeconds: 2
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
    - configMap:
        defaultMode: 420
        name: web-pages
      name: pages
    - name: kube-api-access-xxc8r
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
      lastTransitionTime: "2026-12-30T04:07:47Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:07:45Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:07:47Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:07:47Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:07:45Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://18c09cb2c1b44c4c0b9a6ada6335b3ac8eecd7b8d2c722802e0c9208e1b6a0ba
      image: docker.io/library/busybox:1.35
      imageID: sha256:9cc57feee8e2e378c61300ffce9c26417a14ad93b8cba386d5c4855fb9f4a60e
      lastState: {}
      name: app
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T04:07:46Z"
      volumeMounts:
      - mountPath: /pages
        name: pages
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-xxc8r
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.244.0.1
    hostIPs:
    - ip: 10.244.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.0.36
    podIPs:
    - ip: 10.244.0.36
    qosClass: BestEffort
    startTime: "2026-12-30T04:07:45Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-30T04:07:53Z"
    generateName: web-c5fdb4b7d-
    generation: 1
    labels:
      app: web
      pod-template-hash: c5fdb4b7d
    name: web-c5fdb4b7d-6c2l2
    namespace: demo-31056
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: web-c5fdb4b7d
      uid: 1ee2df03-59ff-4e6e-be92-0378ef881a3d
    resourceVersion: "8135"
    uid: 13524967-ea14-438a-a8c7-a24d896bc275
  spec:
    containers:
    - command:
      - sh
      - -c
      - 'echo ''fatal: cannot parse the new template''; exit 1'
      image: busybox:1.36
      imagePullPolicy: IfNotPresent
      name: app
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /
          port: 8080
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        timeoutSeconds: 1
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /pages
        name: pages
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-8g56f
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
    terminationGracePeriodSeconds: 2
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
    - configMap:
        defaultMode: 420
        name: web-pages
      name: pages
    - name: kube-api-access-8g56f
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
      lastTransitionTime: "2026-12-30T04:07:54Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:07:53Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:07:53Z"
      message: 'containers with unready status: [app]'
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:07:53Z"
      message: 'containers with unready status: [app]'
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T04:07:53Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://d7d251c9fdb80c3f13f5181ec05e2fd0a398a83d368e317101b64333ba0a4c97
      image: docker.io/library/busybox:1.35
      imageID: sha256:9cc57feee8e2e378c61300ffce9c26417a14ad93b8cba386d5c4855fb9f4a60e
      lastState:
        terminated:
          containerID: containerd://c3ca0d43551f25a085f558aed320626306ad8aa838086a908a9537f42d4c566a
          exitCode: 1
          finishedAt: "2026-12-30T04:07:54Z"
          reason: Error
          startedAt: "2026-12-30T04:07:54Z"
      name: app
      ready: false
      resources: {}
      restartCount: 2
      started: false
      state:
        terminated:
          containerID: containerd://d7d251c9fdb80c3f13f5181ec05e2fd0a398a83d368e317101b64333ba0a4c97
          exitCode: 1
          finishedAt: "2026-12-30T04:08:12Z"
          reason: Error
          startedAt: "2026-12-30T04:08:12Z"
      volumeMounts:
      - mountPath: /pages
        name: pages
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-8g56f
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.244.0.1
    hostIPs:
    - ip: 10.244.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.0.38
    podIPs:
    - ip: 10.244.0.38
    qosClass: BestEffort
    startTime: "2026-12-30T04:07:53Z"
kind: List
metadata:
  resourceVersion: ""
