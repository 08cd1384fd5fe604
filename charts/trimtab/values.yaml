# Manage runs TrainingJobs. Observe only reads, and shows what existing workloads waste. Member installs only the
# roles and the scraping that let another cluster's operator run jobs here.
mode: Manage

image:
  # No image is published: build one with `make image`, and push it where the cluster can pull it.
  repository: trimtab-operator
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of image pull Secrets.
  pullSecrets: []

# One leads, and the others stand by. Above 1, a disruption budget keeps one up.
replicaCount: 2

serviceAccount:
  # The operator runs as this ServiceAccount, in the release's namespace.
  name: trimtab-operator
  # Such as iam.gke.io/gcp-service-account, to act as a Google service account.
  annotations: {}

# The only namespaces whose TrainingJobs are run, and in which the operator may write. Empty means all.
namespaces: []

discovery:
  # Node pools with these names become AcceleratorPools; * matches anything.
  nodePools: []
  # The same for GKE's ComputeClasses, which is what Autopilot needs, and for Karpenter's NodePools.
  computeClasses: []
  karpenterNodePools: []

# Other clusters that this operator runs jobs in; see docs/platform/clusters.md.
members: []
# - name: west
#   # A Secret whose key "kubeconfig" holds one, and the context to use if that is not its current one.
#   kubeconfigSecret: west
#   context: ""
#   # Or, through Workload Identity, a GKE cluster's URL and the authority that signed its certificate, in base64.
#   server: ""
#   certificateAuthority: ""
#   # As google.cluster and google.endpoints below.
#   google: {cluster: "", endpoints: {}}
#   # With no url, its series are those with this cluster label in the Prometheus below.
#   prometheus: {url: "", cluster: "", credentialsSecret: "", googleAuth: false}

# In a member, the users that the operator is known as beside the ServiceAccount, such as its Google identity.
operatorUsers: []

# The cost of a checkpoint in another region, by the operator's flags without their dashes, such as {cloud-egress-usd: 0.09}.
egress: {}

# Has jobs save and wait, and empties the pools, before an uninstall.
drain: false

preemption:
  # A job of higher priority, or one that would miss its deadline, has jobs with a checkpoint save and make room.
  # This has no effect on jobs in Kueue's queues, for which Kueue decides.
  enabled: true

jobLogs:
  # Reads the step from the log of a trainer that has no gauge, and keeps the end of each attempt's log in a
  # ConfigMap. With false, the operator may neither read logs nor write ConfigMaps in jobs' namespaces.
  enabled: true

ledger:
  # The ledger keeps spend by these labels of a TrainingJob, or else of its namespace. Metrics, dashboards and alerts
  # call the first one "team".
  labels: [team]

prometheus:
  # Without it, only jobs whose log shows their step are rightsized.
  url: ""
  # This cluster's name, if the server holds several clusters' series.
  cluster: ""
  # Sent with each query, such as {X-Scope-OrgID: team}.
  headers: {}
  # Send the Workload Identity token, as Google's managed service needs.
  googleAuth: false
  # A Secret whose key "token" is a bearer token or, with `user`, whose key "password" is that user's.
  credentialsSecret: ""
  user: ""
  # A ConfigMap whose key "ca.crt" is the only authority to trust.
  caConfigMap: ""

google:
  # Get access tokens from GKE's metadata server, which is otherwise never contacted.
  workloadIdentity: false
  # projects/P/locations/L/clusters/C, to discover empty pools and to scale those with scaling Operator.
  cluster: ""
  # Read list prices from the Cloud Billing Catalog once a day.
  refreshPrices: false
  # Start each spot pool's estimates from Google's capacity advice, which is in Preview. It needs google.cluster.
  capacityAdvice: false
  # Other URLs for gke, compute, billing and metadata, such as private endpoints.
  endpoints: {}

monitoring:
  # Who scrapes the operator and the trainers, and evaluates the alerts: None, PrometheusOperator or Google.
  flavor: None
  # For the monitors and rules, such as {release: kube-prometheus-stack}.
  labels: {}
  interval: 30s
  alerts: true

dashboards:
  # As ConfigMaps, for Grafana's sidecar.
  enabled: true
  # Default: the release's.
  namespace: ""
  labels: {grafana_dashboard: "1"}

networkPolicy:
  # Only the metrics port takes connections.
  enabled: true
  # NetworkPolicy peers that may reach it. Empty means any.
  from: []
  # NetworkPolicy egress rules. Empty means no limit.
  egress: []

# The operator's timing flags without their dashes, such as {profile-window: 10m}, and removals-per-minute.
tuning: {}

# For the pods that make an autoscaler bring nodes. Default: Kubernetes' pause image.
placeholderImage: ""

log:
  format: json
  level: info

# Enough for 5,000 jobs on 1,000 nodes; see docs/reference/performance.md.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 384Mi}

nodeSelector: {}
tolerations: []
priorityClassName: ""
