# Two pools on one Karpenter NodePool named "gpu", which must allow this instance type and both capacity types.
# The prices are examples; use your own.
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: karpenter-l4-spot}
spec:
  machineType: g6.xlarge
  accelerator: nvidia-l4
  chipsPerNode: 1
  capacity: Spot
  nodeHourlyUSD: 0.35
  nodeSelector: {karpenter.sh/nodepool: gpu}
---
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: karpenter-l4}
spec:
  machineType: g6.xlarge
  accelerator: nvidia-l4
  chipsPerNode: 1
  nodeHourlyUSD: 0.80
  nodeSelector: {karpenter.sh/nodepool: gpu}
