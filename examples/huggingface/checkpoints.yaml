# On GKE, the default StorageClass cannot provide ReadWriteMany. Use Filestore or a bucket: see docs/platform/gke.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: huggingface-checkpoints}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
