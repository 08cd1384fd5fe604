# A realistic job, for "trimtab plan". Its images are placeholders, so it does not run.
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: llama-8b}
spec:
  framework: JAX
  template:
    spec:
      containers:
      - {name: trainer, image: example/train:cuda, command: [python, train.py]}
  overrides:
  - accelerators: [tpu]
    template: {spec: {containers: [{name: trainer, image: example/train:tpu}]}}
  gpu: {chips: 16, minChips: 4}
  tpu: {chips: 16}
  model: {name: llama-8b, parameters: 8B, precision: bf16}
  work: {steps: 2000, tokensPerStep: 2097152, globalBatchSize: 256}
  checkpoint: {path: gs://example-bucket/llama-8b, interval: 10m, saveTime: 60s, portable: true}
