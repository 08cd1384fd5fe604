# An 8B model with three days to finish. Its input pipeline cannot feed 16 H100s, its TPU code is untuned,
# spot comes and goes, and on-demand is sold out for a while. The speeds and the availability are made up.
noise: 0.03
pools:
- manifest:
    apiVersion: trimtab.dev/v1alpha1
    kind: AcceleratorPool
    metadata: {name: h100-spot}
    spec: {machineType: a3-highgpu-8g, capacity: Spot, maxNodes: 4, scaling: Operator}
  bootSeconds: 300
  availability: {stepSeconds: 14400, nodes: [4, 4, 0, 4, 0, 0, 0, 4, 4, 0, 0, 0, 4, 0]}
- manifest:
    apiVersion: trimtab.dev/v1alpha1
    kind: AcceleratorPool
    metadata: {name: h100}
    spec: {machineType: a3-highgpu-8g, maxNodes: 4, scaling: Operator}
  bootSeconds: 300
  stock: {stepSeconds: 14400, nodes: [4, 4, 0, 0, 4]}
- manifest:
    apiVersion: trimtab.dev/v1alpha1
    kind: AcceleratorPool
    metadata: {name: v6e-16-spot}
    spec: {machineType: ct6e-standard-4t, topology: 4x4, capacity: Spot, region: us-east5, scaling: Operator}
  bootSeconds: 200
  availability: {stepSeconds: 14400, nodes: [0, 4, 4, 0, 0, 4, 0, 0, 0, 4, 4, 0]}
jobs:
- manifest:
    apiVersion: trimtab.dev/v1alpha1
    kind: TrainingJob
    metadata: {name: llama-8b}
    spec:
      framework: JAX
      template: {spec: {containers: [{name: trainer, image: example/train}]}}
      gpu: {chips: 16, minChips: 8}
      tpu: {chips: 16}
      model: {parameters: 8B, precision: bf16}
      work: {steps: 4000, tokensPerStep: 2097152}
      checkpoint: {path: gs://example-bucket/llama-8b, portable: true}
      goal: {deadline: 3d}
  startupSeconds: 400
  speeds:
  - {accelerator: nvidia-h100-80gb, chips: 8, stepsPerSecond: 0.031, utilization: 0.39}
  - {accelerator: nvidia-h100-80gb, chips: 16, stepsPerSecond: 0.036, utilization: 0.23}
  - {accelerator: tpu-v6e-slice, chips: 16, stepsPerSecond: 0.027, utilization: 0.18}
