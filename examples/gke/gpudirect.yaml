# Trains on two nodes of A3 Mega or A3 Ultra, each with its own kind of GPUDirect. It has not run on GKE, and the
# trainer's image is a placeholder. docs/platform/gke.md lists what the cluster needs. The ServiceAccount is in bucket.yaml.
# The devices, paths and flags are those of GoogleCloudPlatform/container-engine-accelerators in June 2026.
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: gpudirect}
spec:
  framework: PyTorch
  # A pod takes all of its node's GPU network cards, so it must take all of the GPUs too.
  gpu: {types: [nvidia-h100-mega-80gb, nvidia-h200-141gb], chips: 16, chipsPerNode: 8}
  work: {expectedRuntime: 10h}
  checkpoint: {path: /checkpoints/gpudirect, interval: 10m, saveTime: 2m}
  template:
    metadata:
      annotations:
        gke-gcsfuse/volumes: "true"
        networking.gke.io/default-interface: eth0
    spec:
      serviceAccountName: trainer
      containers:
      - name: trainer
        image: example/pytorch:cuda
        command: [torchrun]
        args: [train.py, --checkpoint-dir=$(TRIMTAB_CHECKPOINT_PATH)]
        env:
        - {name: LD_LIBRARY_PATH, value: /usr/local/nvidia/lib64}
        volumeMounts:
        - {name: checkpoints, mountPath: /checkpoints}
        - {name: driver, mountPath: /usr/local/nvidia}
      volumes:
      - {name: driver, hostPath: {path: /home/kubernetes/bin/nvidia}}
      - name: checkpoints
        csi:
          driver: gcsfuse.csi.storage.gke.io
          volumeAttributes:
            bucketName: my-project-checkpoints
            mountOptions: implicit-dirs,metadata-cache:ttl-secs:0,metadata-cache:negative-ttl-secs:0

  # Each "network" below must be the name of one of your cluster's Networks: see "kubectl get networks".
  overrides:
  # A3 Ultra has GPUDirect RDMA.
  - accelerators: [nvidia-h200-141gb]
    template:
      metadata:
        annotations:
          networking.gke.io/interfaces: >-
            [{"network": "default", "interfaceName": "eth0"},
            {"network": "rdma-0", "interfaceName": "eth2"}, {"network": "rdma-1", "interfaceName": "eth3"},
            {"network": "rdma-2", "interfaceName": "eth4"}, {"network": "rdma-3", "interfaceName": "eth5"},
            {"network": "rdma-4", "interfaceName": "eth6"}, {"network": "rdma-5", "interfaceName": "eth7"},
            {"network": "rdma-6", "interfaceName": "eth8"}, {"network": "rdma-7", "interfaceName": "eth9"}]
      spec:
        containers:
        - name: trainer
          # The script sets NCCL's variables. Without exec, torchrun would never see SIGTERM.
          command: [bash, -c, 'source /usr/local/gib/scripts/set_nccl_env.sh; exec torchrun "$@"', torchrun]
          volumeMounts:
          - {name: nccl-plugin, mountPath: /usr/local/gib}
        volumes:
        - {name: nccl-plugin, hostPath: {path: /home/kubernetes/bin/gib}}

  # A3 Mega has GPUDirect-TCPXO.
  - accelerators: [nvidia-h100-mega-80gb]
    template:
      metadata:
        annotations:
          networking.gke.io/interfaces: >-
            [{"network": "default", "interfaceName": "eth0"},
            {"network": "vpc1", "interfaceName": "eth1"}, {"network": "vpc2", "interfaceName": "eth2"},
            {"network": "vpc3", "interfaceName": "eth3"}, {"network": "vpc4", "interfaceName": "eth4"},
            {"network": "vpc5", "interfaceName": "eth5"}, {"network": "vpc6", "interfaceName": "eth6"},
            {"network": "vpc7", "interfaceName": "eth7"}, {"network": "vpc8", "interfaceName": "eth8"}]
          # This shows the GPUs to the sidecar, which requests none of its own.
          devices.gke.io/container.tcpxo-daemon: >-
            [{path: /dev/nvidia0}, {path: /dev/nvidia1}, {path: /dev/nvidia2}, {path: /dev/nvidia3},
            {path: /dev/nvidia4}, {path: /dev/nvidia5}, {path: /dev/nvidia6}, {path: /dev/nvidia7},
            {path: /dev/nvidiactl}, {path: /dev/nvidia-uvm}, {path: /dev/dmabuf_import_helper}]
      spec:
        initContainers:
        - name: tcpxo-daemon
          # As a native sidecar it outlives the trainer, whose ranks need the network while they save.
          restartPolicy: Always
          # Its version must pair with the NCCL plugin on the nodes. This one goes with v1.0.15.
          image: us-docker.pkg.dev/gce-ai-infra/gpudirect-tcpxo/tcpgpudmarxd-dev:v1.0.21
          command: [sh, -c, 'chmod 755 "$0" && exec "$0" --num_hops=2', /fts/entrypoint_rxdm_container.sh]
          env:
          - {name: LD_LIBRARY_PATH, value: /usr/local/nvidia/lib64}
          securityContext: {capabilities: {add: [NET_ADMIN, NET_BIND_SERVICE]}}
          volumeMounts:
          - {name: driver, mountPath: /usr/local/nvidia}
          - {name: host-sys, mountPath: /hostsysfs}
          - {name: host-proc-sys, mountPath: /hostprocsysfs}
        containers:
        - name: trainer
          command: [bash, -c, 'source "$NCCL_LIB_DIR/nccl-env-profile.sh"; exec torchrun "$@"', torchrun]
          env:
          - {name: NCCL_LIB_DIR, value: /usr/local/nvidia/lib64}
          - {name: NCCL_FASTRAK_LLCM_DEVICE_DIRECTORY, value: /dev/aperture_devices}
          volumeMounts:
          - {name: apertures, mountPath: /dev/aperture_devices}
        volumes:
        - {name: apertures, hostPath: {path: /dev/aperture_devices}}
        - {name: host-sys, hostPath: {path: /sys}}
        - {name: host-proc-sys, hostPath: {path: /proc/sys}}
