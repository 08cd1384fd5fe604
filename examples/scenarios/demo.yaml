# The story of "make demo", with hours for its seconds: the slice is out of stock for two hours, and is
# preempted once.
pools:
- manifest:
    apiVersion: trimtab.dev/v1alpha1
    kind: AcceleratorPool
    metadata: {name: a100-spot}
    spec: {machineType: a2-highgpu-4g, capacity: Spot, maxNodes: 4, scaling: Operator}
  bootSeconds: 120
- manifest:
    apiVersion: trimtab.dev/v1alpha1
    kind: AcceleratorPool
    metadata: {name: a100-on-demand}
    spec: {machineType: a2-highgpu-4g, maxNodes: 4, scaling: Operator}
  bootSeconds: 120
- manifest:
    apiVersion: trimtab.dev/v1alpha1
    kind: AcceleratorPool
    metadata: {name: v5e-16-spot}
    spec: {machineType: ct5lp-hightpu-4t, topology: 4x4, capacity: Spot, scaling: Operator}
  bootSeconds: 120
  availability: {stepSeconds: 1800, nodes: [0, 0, 0, 0, 4]}
  preemptSeconds: [14400]
jobs:
- manifest:
    apiVersion: trimtab.dev/v1alpha1
    kind: TrainingJob
    metadata: {name: tiny}
    spec:
      template: {spec: {containers: [{name: trainer, image: example/train}]}}
      gpu: {types: [nvidia-tesla-a100], chips: 16, minChips: 8}
      tpu: {chips: 16}
      work: {steps: 360000, expectedRuntime: 10h}
      checkpoint: {path: /checkpoints/tiny, portable: true}
  startupSeconds: 60
  speeds:
  - {accelerator: nvidia-tesla-a100, chips: 16, stepsPerSecond: 10, utilization: 0.18}
  - {accelerator: nvidia-tesla-a100, chips: 8, stepsPerSecond: 10, utilization: 0.36}
  - {accelerator: tpu-v5-lite-podslice, chips: 16, stepsPerSecond: 10, utilization: 0.28}
