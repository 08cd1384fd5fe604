# A pool of the member "west". Like every pool, it is applied to the operator's own cluster.
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: west-l4-spot}
spec:
  cluster: west
  region: us-west1
  machineType: g2-standard-8
  capacity: Spot
  scaling: Operator
  maxNodes: 4
  # This stands for a discount, so that the example has a reason to leave home.
  nodeHourlyUSD: 0.10
