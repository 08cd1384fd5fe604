# Three learning rates share $5, of which they may spend $2 per hour. So two run at once, and the third waits its turn.
# When the money is nearly gone, those that are running save and stop. Raise limitUSD to let them go on.
apiVersion: trimtab.dev/v1alpha1
kind: TrainingBudget
metadata: {name: lr-sweep}
spec:
  jobSelector: {matchLabels: {sweep: lr}}
  limitUSD: 5
  period: Total
  maxHourlyUSD: 2
---
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: lr-1e-3, labels: {sweep: lr, team: vision}}
spec:
  gpu: {chips: 1, types: [nvidia-l4]}
  capacity: OnDemand
  work: {expectedRuntime: 3h}
  checkpoint: {path: gs://example-bucket/sweep/lr-1e-3}
  template:
    spec:
      containers:
      - {name: trainer, image: busybox, command: [sh, -c, 'echo training at 1e-3; trap exit TERM; sleep 10800 & wait']}
---
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: lr-3e-4, labels: {sweep: lr, team: vision}}
spec:
  gpu: {chips: 1, types: [nvidia-l4]}
  capacity: OnDemand
  work: {expectedRuntime: 3h}
  checkpoint: {path: gs://example-bucket/sweep/lr-3e-4}
  template:
    spec:
      containers:
      - {name: trainer, image: busybox, command: [sh, -c, 'echo training at 3e-4; trap exit TERM; sleep 10800 & wait']}
---
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: lr-1e-4, labels: {sweep: lr, team: vision}}
spec:
  gpu: {chips: 1, types: [nvidia-l4]}
  capacity: OnDemand
  work: {expectedRuntime: 3h}
  checkpoint: {path: gs://example-bucket/sweep/lr-1e-4}
  template:
    spec:
      containers:
      - {name: trainer, image: busybox, command: [sh, -c, 'echo training at 1e-4; trap exit TERM; sleep 10800 & wait']}
