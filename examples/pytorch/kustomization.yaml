resources: [checkpoints.yaml, job.yaml]
configMapGenerator:
- {name: pytorch-trainer, files: [train_pytorch.py], options: {disableNameSuffixHash: true}}
