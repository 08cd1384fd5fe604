# The guest that runs the trainers. The annotation keeps the stand-ins from giving the pool nodes of their own.
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata:
  name: guest
  labels: {test: guest}
  annotations: {sandbox.trimtab.dev/real-nodes: 'true'}
spec:
  accelerator: nvidia-l4
  chipsPerNode: 4
  capacity: Spot
  scaling: Fixed
  maxNodes: 1
  nodeHourlyUSD: 1
  nodeSelector: {kubernetes.io/hostname: worker}
