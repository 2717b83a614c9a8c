# An app that exits until its database answers. rollcheck holds the crashes while db starts, then exits 0.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: app
          image: busybox:1.36
          command:
            - sh
            - -c
            - |
              timeout 2 wget -q -O /tmp/index.html "http://$DB_SERVICE_HOST:8080/" || exit 1
              httpd -f -p 8080 -h /tmp
          readinessProbe:
            httpGet: {path: /, port: 8080}
            periodSeconds: 1
