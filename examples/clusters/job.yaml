# It may run in any cluster, and keeps its checkpoint in a bucket that all of them can mount.
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: roamer}
spec:
  clusters: ["*"]
  gpu: {chips: 1}
  work: {steps: 3600, expectedRuntime: 1h}
  progress: {logPattern: 'step (\d+)'}
  checkpoint: {path: /checkpoints/roamer, interval: 1m, sizeGiB: 0.001}
  template:
    metadata:
      annotations: {gke-gcsfuse/volumes: "true"}
    spec:
      containers:
      - name: trainer
        image: busybox
        # This stands in for a trainer: it resumes, saves every minute, and saves on SIGTERM.
        command:
        - sh
        - -ec
        - |
          mkdir -p "$TRIMTAB_CHECKPOINT_PATH" && cd "$TRIMTAB_CHECKPOINT_PATH"
          step=$(cat saved 2>/dev/null || echo 0)
          save() { echo "$step" >draft; mv draft saved; }
          trap 'save; exit' TERM
          while [ "$step" -lt 3600 ]; do
            sleep 1
            step=$((step + 1))
            echo "step $step"
            if [ $((step % 60)) = 0 ]; then save; fi
          done
        volumeMounts:
        - {name: checkpoints, mountPath: /checkpoints}
      volumes:
      - name: checkpoints
        csi:
          driver: gcsfuse.csi.storage.gke.io
          volumeAttributes: {bucketName: my-project-checkpoints}
