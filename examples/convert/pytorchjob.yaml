# A Kubeflow PyTorchJob of two pods, for trimtab convert.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: finetune}
spec:
  runPolicy: {backoffLimit: 0}
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template: &pod
        spec:
          nodeSelector: {cloud.google.com/gke-accelerator: nvidia-l4}
          containers:
          - name: pytorch
            image: busybox
            command: [sh, -c, 'echo "rank $RANK of $WORLD_SIZE meets at $MASTER_ADDR:$MASTER_PORT"; sleep 5']
            resources: {limits: {nvidia.com/gpu: 1}}
    Worker:
      replicas: 1
      template: *pod
