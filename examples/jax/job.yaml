# The sandbox ignores images. On a cluster, name ones with jax, optax, orbax-checkpoint and prometheus-client.
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: jax}
spec:
  framework: JAX
  gpu: {types: [nvidia-tesla-a100], chips: 8, minChips: 4}
  tpu: {chips: 16}
  work: {steps: 1000, globalBatchSize: 64, expectedRuntime: 1m}
  checkpoint: {path: /checkpoints/jax, interval: 10s, saveTime: 5s, portable: true}
  retries: 0
  template:
    spec:
      containers:
      - name: trainer
        image: example/jax:cuda
        command: [python3, /app/train_jax.py]
        args: [--steps=1000, --batch-size=64, --checkpoint-dir=$(TRIMTAB_CHECKPOINT_PATH), --save-every=100]
        volumeMounts:
        - {name: app, mountPath: /app}
        - {name: checkpoints, mountPath: /checkpoints}
      volumes:
      - {name: app, configMap: {name: jax-trainer}}
      - {name: checkpoints, persistentVolumeClaim: {claimName: jax-checkpoints}}
  overrides:
  - accelerators: [tpu]
    template: {spec: {containers: [{name: trainer, image: example/jax:tpu}]}}
