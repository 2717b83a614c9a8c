# Stands in for a database that takes a while to start.
apiVersion: v1
kind: Service
metadata:
  name: db
spec:
  selector: {app: db}
  ports:
    - port: 8080
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: db
          image: busybox:1.36
          command: [sh, -c, "sleep 10; echo ok >/tmp/index.html; httpd -f -p 8080 -h /tmp"]
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 1
