# The sandbox ignores images. On a cluster, name one with torch, transformers and accelerate.
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: huggingface}
spec:
  framework: PyTorch
  gpu: {types: [nvidia-l4], chips: 2, minChips: 1}
  work: {steps: 1000, globalBatchSize: 16, expectedRuntime: 1m}
  checkpoint: {path: /checkpoints/huggingface, interval: 10s, saveTime: 5s}
  retries: 0
  template:
    spec:
      containers:
      - name: trainer
        image: example/huggingface:cuda
        command: [torchrun, /app/train_huggingface.py]
        args:
        - --max_steps=1000
        - --learning_rate=1e-3
        - --lr_scheduler_type=constant
        - --per_device_train_batch_size=$(TRIMTAB_BATCH_PER_CHIP)
        - --output_dir=$(TRIMTAB_CHECKPOINT_PATH)
        - --save_steps=100
        - --save_total_limit=2
        env:
        - {name: HF_HUB_OFFLINE, value: "1"}
        volumeMounts:
        - {name: app, mountPath: /app}
        - {name: checkpoints, mountPath: /checkpoints}
      volumes:
      - {name: app, configMap: {name: huggingface-trainer}}
      - {name: checkpoints, persistentVolumeClaim: {claimName: huggingface-checkpoints}}
