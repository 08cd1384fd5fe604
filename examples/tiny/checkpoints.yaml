apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: tiny-checkpoints}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
