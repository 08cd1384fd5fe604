# A pool for each way of buying H100s on GKE. docs/platform/capacity.md explains them. None has run on a real cluster.
#
# The first two stand for node pools of the same names, made like this. Add --enable-queued-provisioning for the second.
#   gcloud container node-pools create h100-flex --cluster training --region us-central1 --node-locations us-central1-a \
#     --machine-type a3-highgpu-8g --accelerator type=nvidia-h100-80gb,count=8,gpu-driver-version=default \
#     --flex-start --num-nodes 0 --enable-autoscaling --total-max-nodes 8 --location-policy ANY \
#     --reservation-affinity none --no-enable-autorepair
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: h100-flex}
spec: {machineType: a3-highgpu-8g, capacity: FlexStart, region: us-central1, maxNodes: 8}
---
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: h100-queued}
spec: {machineType: a3-highgpu-8g, capacity: FlexStart, queuedProvisioning: true, region: us-central1, maxNodes: 8}
---
# This one needs a ComputeClass of the same name, with one rule.
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: h100-spot}
spec: {computeClass: h100-spot, machineType: a3-highgpu-8g, capacity: Spot, region: us-central1, maxNodes: 8}
---
# Node auto-provisioning creates these nodes for pods that select the GPU and the reservation.
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: h100-january}
spec:
  machineType: a3-highgpu-8g
  capacity: Reserved
  region: us-central1
  maxNodes: 4
  nodeSelector: {cloud.google.com/gke-accelerator: nvidia-h100-80gb}
  reservation: {name: h100-january, startTime: "2027-01-04T08:00:00Z", endTime: "2027-02-01T08:00:00Z"}
