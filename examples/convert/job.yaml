# An ordinary batch Job, for trimtab convert.
apiVersion: batch/v1
kind: Job
metadata: {name: legacy, labels: {team: vision}}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 1
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {cloud.google.com/gke-accelerator: nvidia-l4}
      containers:
      - name: trainer
        image: busybox
        command: [sh, -c, 'echo "rank $TRIMTAB_NODE_RANK: yes"; sleep 2']
        resources: {limits: {nvidia.com/gpu: 1, memory: 1Gi}}
