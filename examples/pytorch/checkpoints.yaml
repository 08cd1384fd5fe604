apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: pytorch-checkpoints}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
