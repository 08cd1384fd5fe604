resources: [checkpoints.yaml, job.yaml]
configMapGenerator:
- {name: huggingface-trainer, files: [train_huggingface.py], options: {disableNameSuffixHash: true}}
