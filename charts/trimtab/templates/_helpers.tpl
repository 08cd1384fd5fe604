{{- /* "helm upgrade --reuse-values" from a release without jobLogs leaves it unset. */}}
{{- define "trimtab.readsLogs" }}
{{- if dig "enabled" true (.Values.jobLogs | default dict) }}true{{ end }}
{{- end }}

{{- define "trimtab.labels" -}}
{{ include "trimtab.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "trimtab.subjects" -}}
- kind: ServiceAccount
  name: {{ .Values.serviceAccount.name | quote }}
  namespace: {{ .Release.Namespace | quote }}
{{- range .Values.operatorUsers }}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: {{ . | quote }}}
{{- end }}
{{- end }}

{{- define "trimtab.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* A Role and its binding. Takes the root, a namespace, a name's ending and the rules' template. */}}
{{- define "trimtab.role" }}
{{- $root := index . 0 }}
{{- $namespace := index . 1 }}
{{- $kind := ternary "ClusterRole" "Role" (eq $namespace "") }}
{{- $name := printf "%s-%s" $root.Release.Name (index . 2) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "trimtab.labels" $root | nindent 4 }}
rules: {{- include (index . 3) $root | nindent 0 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name | quote }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "trimtab.labels" $root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name | quote }}}
subjects: {{- include "trimtab.subjects" $root | nindent 0 }}
{{- end }}

{{- /* Every pattern that discovery has. An upgrade with --reuse-values may lack some of the lists. */}}
{{- define "trimtab.discovered" -}}
{{- $patterns := list }}
{{- range .Values.discovery }}
{{- $patterns = concat $patterns (. | default list) }}
{{- end }}
{{- join ", " $patterns }}
{{- end }}
