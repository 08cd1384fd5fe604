# Data is prepared on a CPU node, and accelerators are held only for the training step.
# The workflow's ServiceAccount needs to create and get trainingjobs.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: train-}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - [{name: prepare, template: prepare}]
    - [{name: train, template: train}]
  - name: prepare
    container:
      image: example/prepare
      args: ['--output=gs://bucket/data/{{workflow.name}}']
      resources: {requests: {cpu: 8}}
  - name: train
    resource:
      action: create
      setOwnerReference: true
      successCondition: status.phase == Succeeded
      failureCondition: status.phase == Failed
      manifest: |
        apiVersion: trimtab.dev/v1alpha1
        kind: TrainingJob
        metadata: {name: '{{workflow.name}}'}
        spec:
          gpu: {chips: 8}
          work: {expectedRuntime: 10h}
          checkpoint: {path: 'gs://bucket/runs/{{workflow.name}}'}
          template:
            spec:
              containers:
              - {name: trainer, image: example/train, args: ['--data=gs://bucket/data/{{workflow.name}}']}
