# Runs once the app is stable and its old pods are out of the Service. If it fails, so does the deploy.
apiVersion: batch/v1
kind: Job
metadata:
  name: smoke-test
  annotations:
    rollcheck.dev/phase: after
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: test
          image: busybox:1.36
          command: [sh, -c, "wget -qO- http://$SHOP_SERVICE_HOST:8080/ | grep version"]
