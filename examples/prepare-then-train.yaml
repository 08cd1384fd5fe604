# The first job runs on CPUs. The second holds no GPU until the first has succeeded.
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: prepare}
spec:
  cpu: {}
  template:
    spec:
      containers:
      - name: prepare
        image: busybox
        command: [sh, -c, 'echo tokenizing; sleep 5']
        resources: {requests: {cpu: 2, memory: 4Gi}}
---
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: train}
spec:
  after: [prepare]
  gpu: {chips: 1}
  progress: {logPattern: 'step (\d+) of (\d+)'}
  template:
    spec:
      containers:
      - name: trainer
        image: busybox
        command: [sh, -c, 'for step in `seq 30`; do echo "step $step of 30"; sleep 1; done']
