# A managed node group on EKS, grown by the cluster autoscaler. The price is a placeholder: set your own.
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: p5-spot}
spec:
  machineType: p5.48xlarge
  accelerator: nvidia-h100-80gb
  chipsPerNode: 8
  capacity: Spot
  nodeHourlyUSD: 30
  maxNodes: 4
  zones: [us-east-1a, us-east-1b]
  nodeSelector: {eks.amazonaws.com/nodegroup: p5-spot}
  tolerations: [{key: dedicated, value: training, effect: NoSchedule}]
