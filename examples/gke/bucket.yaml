# Keeps its checkpoint in a Cloud Storage bucket, through Cloud Storage FUSE. It has not run on GKE.
# docs/platform/gke.md creates the bucket and lets the ServiceAccount below write to it. Put its name in bucketName.
apiVersion: v1
kind: ServiceAccount
metadata: {name: trainer}
---
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: bucket}
spec:
  gpu: {chips: 1}
  work: {steps: 300, expectedRuntime: 5m}
  progress: {logPattern: 'step (\d+)'}
  checkpoint: {path: /checkpoints/bucket, interval: 1m, saveTime: 30s}
  template:
    metadata:
      # GKE then adds the sidecar that serves the mount.
      annotations: {gke-gcsfuse/volumes: "true"}
    spec:
      serviceAccountName: trainer
      containers:
      - name: trainer
        image: busybox
        # This stands in for a trainer: it resumes, saves every minute, and saves on SIGTERM.
        command:
        - sh
        - -ec
        - |
          mkdir -p "$TRIMTAB_CHECKPOINT_PATH"
          cd "$TRIMTAB_CHECKPOINT_PATH"
          step=0
          if [ -e saved ]; then read -r step <saved; fi
          save() { echo "$step" >draft; mv draft saved; }
          trap 'save; exit' TERM
          while [ "$step" -lt 300 ]; do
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
          volumeAttributes:
            bucketName: my-project-checkpoints
            # With these caches on, one rank could miss a file that another has just written.
            mountOptions: implicit-dirs,metadata-cache:ttl-secs:0,metadata-cache:negative-ttl-secs:0
