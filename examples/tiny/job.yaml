apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: tiny}
spec:
  gpu: {types: [nvidia-tesla-a100], chips: 16, minChips: 8}
  tpu: {chips: 16}
  model: {name: tiny}
  work: {steps: 1000, stepsPerEpoch: 250, tokensPerStep: 262144, globalBatchSize: 32, expectedRuntime: 100s}
  checkpoint: {path: /checkpoints/tiny, interval: 5s, saveTime: 2s, portable: true}
  retries: 0
  template:
    spec:
      containers:
      - name: trainer
        image: python:3.12-slim
        command: [python3, /app/train.py, --steps=1000, --metrics-port=9464, --report=/dev/termination-log]
        # The input pipeline allows 10 steps a second, and 16 GPUs could do 25.
        args: [--input-seconds=0.1, --chip-seconds=0.64]
        volumeMounts:
        - {name: app, mountPath: /app}
        - {name: checkpoints, mountPath: /checkpoints}
      volumes:
      - {name: app, configMap: {name: tiny-trainer}}
      - {name: checkpoints, persistentVolumeClaim: {claimName: tiny-checkpoints}}
  overrides:
  - accelerators: [tpu]
    template: {spec: {containers: [{name: trainer, args: [--input-seconds=0.1, --chip-seconds=1.0]}]}}
