apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: hello}
spec:
  gpu: {chips: 1}
  work: {expectedRuntime: 30s}
  template:
    spec:
      containers:
      - {name: trainer, image: busybox, command: [sh, -c, 'echo training on $TRIMTAB_CHIPS GPU; sleep 30']}
