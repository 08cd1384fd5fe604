apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: huggingface-checkpoints}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
