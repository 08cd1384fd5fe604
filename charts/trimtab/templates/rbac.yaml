{{- define "trimtab.clusterRules" -}}
- apiGroups: [trimtab.dev]
  resources: [acceleratorpools, trainingjobs]
  verbs: [list, watch]
# Every namespace's pods, so that no node is removed under one.
- apiGroups: [""]
  resources: [pods, nodes]
  verbs: [list, watch]
{{- if eq .Values.mode "Observe" }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list]
# A namespace's label may name its team.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list]
{{- else }}
- apiGroups: [trimtab.dev]
  resources: [trainingbudgets]
  verbs: [list, watch]
- apiGroups: [trimtab.dev]
  resources: [acceleratorpools/status]
  verbs: [update]
# For the finalizer that keeps a deleted pool until its nodes are gone.
- apiGroups: [trimtab.dev]
  resources: [acceleratorpools]
  verbs: [get, patch]
{{- if include "trimtab.discovered" . }}
- apiGroups: [trimtab.dev]
  resources: [acceleratorpools]
  verbs: [create, delete]
{{- end }}
# To hold and cordon them.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, patch]
- apiGroups: [""]
  resources: [namespaces, persistentvolumeclaims, persistentvolumes, resourcequotas]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [get, list, watch]
# These have no effect until Kueue is installed.
- apiGroups: [kueue.x-k8s.io]
  resources: [clusterqueues, localqueues, resourceflavors, workloads]
  verbs: [list, watch]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloadpriorityclasses]
  verbs: [get]
# These have no effect in a cluster that does not serve them.
- apiGroups: [cloud.google.com]
  resources: [computeclasses]
  verbs: [list, watch]
- apiGroups: [karpenter.sh]
  resources: [nodepools]
  verbs: [list, watch]
- apiGroups: [autoscaling.x-k8s.io]
  resources: [provisioningrequests]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [list, watch]
# It reads the autoscaler's, and the kubelet's about volumes.
- apiGroups: [""]
  resources: [events]
  verbs: [create, list, watch]
{{- end }}
{{- end }}

{{- define "trimtab.jobRules" -}}
# It never writes a job's spec; delete is for ttlSecondsAfterFinished.
- apiGroups: [trimtab.dev]
  resources: [trainingjobs/status, trainingbudgets/status]
  verbs: [update]
- apiGroups: [trimtab.dev]
  resources: [trainingjobs]
  verbs: [delete]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [create, get, patch, delete]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [get, create, delete]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads/status]
  verbs: [update]
# To ask for the nodes of a pool with queuedProvisioning.
- apiGroups: [autoscaling.x-k8s.io]
  resources: [provisioningrequests]
  verbs: [create, delete]
- apiGroups: [""]
  resources: [podtemplates]
  verbs: [get, create, delete]
# create is for dry runs; patch lifts scheduling gates and finalizers.
- apiGroups: [""]
  resources: [pods]
  verbs: [create, patch, delete]
- apiGroups: [""]
  resources: [services]
  verbs: [create]
# To check that a pod's ConfigMaps exist before it buys nodes. It never reads Secrets.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
{{- if include "trimtab.readsLogs" . }}
# To read a trainer's step from its log, and to keep the log's end when its node goes.
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create, update]
{{- end }}
{{- end }}

{{- define "trimtab.ownRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [trimtab-operator]
  verbs: [get, update]
{{- if eq .Values.mode "Manage" }}
# A budget here may cover other namespaces.
- apiGroups: [trimtab.dev]
  resources: [trainingbudgets/status]
  verbs: [update]
# The ledger, and what runs of each model have measured.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch, create, update]
# Placeholders. patch lifts the gate that Kueue may give them.
- apiGroups: [""]
  resources: [pods]
  verbs: [create, patch, delete]
{{- end }}
{{- end }}

{{- include "trimtab.role" (list . "" "operator" "trimtab.clusterRules") }}
{{- include "trimtab.role" (list . .Release.Namespace "operator" "trimtab.ownRules") }}
{{- if eq .Values.mode "Manage" }}
{{- range .Values.namespaces | default (list "") }}
{{- include "trimtab.role" (list $ . "jobs" "trimtab.jobRules") }}
{{- end }}
{{- end }}
