# Runs anew on each deploy, before the app changes. If it fails, the old version keeps serving.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    rollcheck.dev/phase: before
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: busybox:1.36
          command: [sh, -c, "echo migrating $DATABASE; echo the schema is current"]
          env:
            # The ConfigMap is in the main phase. On the first deploy it is applied early, since this needs it.
            - name: DATABASE
              valueFrom:
                configMapKeyRef: {name: shop, key: database}
