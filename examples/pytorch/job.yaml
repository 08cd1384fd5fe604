# The sandbox ignores images. On a cluster, name one with torch and prometheus-client.
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: pytorch}
spec:
  framework: PyTorch
  gpu: {types: [nvidia-l4], chips: 2, minChips: 1}
  work: {steps: 5000, globalBatchSize: 64, expectedRuntime: 1m}
  checkpoint: {path: /checkpoints/pytorch, interval: 10s, saveTime: 5s}
  retries: 0
  template:
    spec:
      containers:
      - name: trainer
        image: example/pytorch:cuda
        command: [torchrun, /app/train_pytorch.py]
        args: [--steps=5000, --batch-size=64, --checkpoint-dir=$(TRIMTAB_CHECKPOINT_PATH), --save-every=500]
        volumeMounts:
        - {name: app, mountPath: /app}
        - {name: checkpoints, mountPath: /checkpoints}
      volumes:
      - {name: app, configMap: {name: pytorch-trainer}}
      - {name: checkpoints, persistentVolumeClaim: {claimName: pytorch-checkpoints}}
