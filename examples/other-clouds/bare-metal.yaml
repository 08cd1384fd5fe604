# Machines that you own. Reserved makes jobs fill them first; the price is what jobs are charged.
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: rack-7}
spec:
  accelerator: nvidia-a100-80gb
  chipsPerNode: 4
  capacity: Reserved
  scaling: Fixed
  nodeHourlyUSD: 5
  maxNodes: 2
  nodeSelector: {example.com/rack: '7'}
  tolerations: [{key: example.com/training-only, operator: Exists, effect: NoSchedule}]
