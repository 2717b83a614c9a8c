# An app that crashes every time. rollcheck exits 1 on the third crash, and shows what the app logged.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 2
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      containers:
        - name: app
          image: busybox:1.36
          command:
            - sh
            - -c
            - |
              echo "connected to the database"
              echo "fatal: no such table orders"
              exit 7
