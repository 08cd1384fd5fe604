# The chart's values for an operator on GKE with two members. They have not been tried on GKE.
google:
  workloadIdentity: true
  cluster: projects/my-project/locations/us-central1/clusters/training
prometheus:
  url: https://monitoring.googleapis.com/v1/projects/my-project/location/global/prometheus
  googleAuth: true
  cluster: training
members:
# Another GKE cluster, reached through Workload Identity, whose series are in the same Managed Prometheus.
- name: east
  # "gcloud container clusters describe" gives this as endpoint. Add certificateAuthority, from masterAuth.clusterCaCertificate.
  server: https://203.0.113.10
  google: {cluster: projects/my-project/locations/us-east4/clusters/training-east}
  prometheus: {cluster: training-east}
# A cluster of your own, reached with a kubeconfig, which has its own Prometheus.
- name: lab
  kubeconfigSecret: lab
  prometheus: {url: "https://prometheus.lab.example", credentialsSecret: lab-prometheus}
egress: {cloud-egress-usd: 0.09}
