# Every worker and the flows mount this. With CORPUS and OUT on S3, drop it and its mounts.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: distmodels-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 100Gi }
