# The app. It has no annotation, so it is in the main phase.
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop
data:
  database: orders
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector: {app: shop}
  ports:
    - port: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: app
          image: busybox:1.36
          command: [sh, -c, "echo version $VERSION >/tmp/index.html; httpd -f -p 8080 -h /tmp"]
          env:
            - {name: VERSION, value: "1"}
          readinessProbe:
            httpGet: {path: /, port: 8080}
            periodSeconds: 1
