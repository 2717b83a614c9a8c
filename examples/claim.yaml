# A claim, to see that --prune and delete leave data alone.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: uploads
  annotations:
    # Do not wait for a volume, so that this also works on a cluster without storage.
    rollcheck.dev/skip: "true"
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
