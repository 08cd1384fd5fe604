apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: jax-checkpoints}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
