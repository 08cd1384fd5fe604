apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-operator
  labels: {{- include "trimtab.labels" . | nindent 4 }}
rules:
# The operator writes status, and never a spec.
- apiGroups: [trimtab.dev]
  resources: [trainingjobs, acceleratorpools]
  verbs: [list, watch]
- apiGroups: [trimtab.dev]
  resources: [trainingjobs/status, acceleratorpools/status]
  verbs: [update]
# For discovery.
- apiGroups: [trimtab.dev]
  resources: [acceleratorpools]
  verbs: [create, patch, delete]
# For ttlSecondsAfterFinished.
- apiGroups: [trimtab.dev]
  resources: [trainingjobs]
  verbs: [delete]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [create, get, patch, delete]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
# create is for dry runs and placeholders; patch lifts scheduling gates and finalizers.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, create, patch, delete]
# patch holds and cordons nodes.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch, get, patch]
- apiGroups: [""]
  resources: [namespaces, persistentvolumeclaims, persistentvolumes, resourcequotas]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [services, events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name }}-operator
  labels: {{- include "trimtab.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name }}-operator}
subjects: {{- include "trimtab.subjects" . | nindent 0 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [trimtab-operator]
  verbs: [get, update]
# The autoscaler's word on placeholder pods.
- apiGroups: [""]
  resources: [events]
  verbs: [list, watch]
# What runs of each model have measured.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-operator}
subjects: {{- include "trimtab.subjects" . | nindent 0 }}
