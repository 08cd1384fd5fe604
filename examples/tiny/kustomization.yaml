resources: [checkpoints.yaml, job.yaml]
configMapGenerator:
- {name: tiny-trainer, files: [train.py], options: {disableNameSuffixHash: true}}
