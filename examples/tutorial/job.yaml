apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: tiny}
spec:
  # It asks for 16 A100s in pods of 4, and may run on as few as 8.
  gpu: {types: [nvidia-tesla-a100], chips: 16, minChips: 8, chipsPerNode: 4}
  work: {steps: 360000, expectedRuntime: 10h}
  # It saves its state here, so Trimtab may move it.
  checkpoint: {path: /checkpoints/tiny, interval: 5m, saveTime: 2s}
  template:
    spec:
      containers:
      - name: trainer
        image: python:3.12-slim
        command: [python3, /app/train.py, --steps=360000, --save-every=3000, --metrics-port=9464]
        # Its input pipeline allows 10 steps per second, although 16 GPUs could do 25.
        args: [--input-seconds=0.1, --chip-seconds=0.64]
        volumeMounts:
        - {name: app, mountPath: /app}
        - {name: checkpoints, mountPath: /checkpoints}
      volumes:
      - {name: app, configMap: {name: tiny-trainer}}
      - {name: checkpoints, persistentVolumeClaim: {claimName: tiny-checkpoints}}
