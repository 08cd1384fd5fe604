{{- /* A member has none of Trimtab's own resources, and the operator's own cluster has owner references. */}}
{{- define "trimtab.clusterRules" -}}
{{- $member := eq .Values.mode "Member" -}}
# Every namespace's pods, so that no node is removed under one.
- apiGroups: [""]
  resources: [pods, nodes]
  verbs: [list, watch]
{{- if not $member }}
- apiGroups: [trimtab.dev]
  resources: [acceleratorpools, trainingjobs]
  verbs: [list, watch]
{{- end }}
{{- if eq .Values.mode "Observe" }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list]
# A namespace's label may name its team.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list]
{{- else }}
{{- if $member }}
# To find what deleted jobs and pools have left.
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [services, podtemplates]
  verbs: [list, watch]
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
  verbs: [{{ if not $member }}create, {{ end }}list, watch]
{{- end }}
{{- end }}

{{- define "trimtab.jobRules" -}}
{{- $member := eq .Values.mode "Member" -}}
{{- if not $member -}}
- apiGroups: [trimtab.dev]
  resources: [trainingjobs/status, trainingbudgets/status]
  verbs: [update]
# It never writes a job's spec. delete is for ttlSecondsAfterFinished, and patch for the finalizer of a job in a member.
- apiGroups: [trimtab.dev]
  resources: [trainingjobs]
  verbs: [{{ if .Values.members }}get, patch, {{ end }}delete]
{{ end -}}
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
  verbs: [create{{ if $member }}, delete{{ end }}]
# To check that a pod's ConfigMaps exist before it buys nodes. It never reads Secrets.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
{{- if include "trimtab.readsLogs" . }}
# To read a trainer's step from its log, and to keep the log's end when its node goes.
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
{{- if not $member }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create, update]
{{- end }}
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

{{- define "trimtab.memberRules" -}}
# To check that no other operator uses this cluster, and to say that this one does.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [trimtab-operator]
  verbs: [get]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, create]
# Placeholders. patch lifts the gate that Kueue may give them.
- apiGroups: [""]
  resources: [pods]
  verbs: [create, patch, delete]
{{- end }}

{{- if and .Values.operatorUsers (ne .Values.mode "Member") }}
{{- fail "operatorUsers needs mode=Member" }}
{{- end }}
{{- if and .Values.members (eq .Values.mode "Member") }}
{{- fail "members needs mode=Manage; list them in the release that runs the operator" }}
{{- end }}
{{- include "trimtab.role" (list . "" "operator" "trimtab.clusterRules") }}
{{- include "trimtab.role" (list . .Release.Namespace "operator" (ternary "trimtab.memberRules" "trimtab.ownRules" (eq .Values.mode "Member"))) }}
{{- if ne .Values.mode "Observe" }}
{{- range .Values.namespaces | default (list "") }}
{{- include "trimtab.role" (list $ . "jobs" "trimtab.jobRules") }}
{{- end }}
{{- end }}
