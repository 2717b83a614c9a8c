# The next release of examples/healthy, which crashes. With --rollback-on-failure, rollcheck undoes it and exits 1.
apiVersion: v1
kind: ConfigMap
metadata:
  name: web-pages
data:
  index.html: Hello again
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - port: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: app
          image: busybox:1.36
          command: [sh, -c, "echo 'fatal: cannot parse the new template'; exit 1"]
          readinessProbe:
            httpGet: {path: /, port: 8080}
            periodSeconds: 1
          volumeMounts:
            - {name: pages, mountPath: /pages}
      volumes:
        - name: pages
          configMap: {name: web-pages}
