resources: [checkpoints.yaml, job.yaml]
configMapGenerator:
- {name: jax-trainer, files: [train_jax.py], options: {disableNameSuffixHash: true}}
