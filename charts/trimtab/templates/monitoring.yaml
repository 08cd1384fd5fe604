{{- define "trimtab.monitoringLabels" }}
{{- merge (include "trimtab.labels" . | fromYaml) .Values.monitoring.labels | toYaml }}
{{- end }}

{{- $hasOperator := ne .Values.mode "Member" }}
{{- $interval := .Values.monitoring.interval }}
{{- $trainers := "{matchExpressions: [{key: trimtab.dev/job, operator: Exists}]}" }}
{{- if eq .Values.monitoring.flavor "PrometheusOperator" }}
{{- if $hasOperator }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "trimtab.selector" . | nindent 6 }}
  podMetricsEndpoints:
  # Its series name the jobs' namespaces.
  - {port: metrics, interval: {{ $interval }}, honorLabels: true}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}-trainers
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.monitoringLabels" . | nindent 4 }}
spec:
  namespaceSelector: {{ if .Values.namespaces }}{matchNames: {{ toJson .Values.namespaces }}}{{ else }}{any: true}{{ end }}
  selector: {{ $trainers }}
  podMetricsEndpoints:
  # Honoured labels would let a trainer speak for another.
  - {port: trimtab-steps, interval: {{ $interval }}, honorLabels: false}
{{- else if eq .Values.monitoring.flavor "Google" }}
{{- if $hasOperator }}
apiVersion: monitoring.googleapis.com/v1
kind: ClusterPodMonitoring
metadata:
  name: {{ .Release.Name }}-operator
  labels: {{- include "trimtab.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "trimtab.selector" . | nindent 6 }}
  endpoints:
  - {port: metrics, interval: {{ $interval }}}
  # A PodMonitoring would replace the jobs' namespaces with the operator's.
  targetLabels: {metadata: [pod]}
{{- end }}
{{- range .Values.namespaces | default (list "") }}
---
apiVersion: monitoring.googleapis.com/v1
kind: {{ if not . }}Cluster{{ end }}PodMonitoring
metadata:
  name: {{ $.Release.Name }}-trainers
  {{- with . }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "trimtab.monitoringLabels" $ | nindent 4 }}
spec:
  selector: {{ $trainers }}
  endpoints:
  - {port: trimtab-steps, interval: {{ $interval }}}
  targetLabels: {metadata: [{{ if not . }}namespace, {{ end }}pod]}
{{- end }}
{{- end }}

{{- if and $hasOperator .Values.monitoring.alerts (ne .Values.monitoring.flavor "None") }}
{{- $google := eq .Values.monitoring.flavor "Google" }}
---
apiVersion: {{ ternary "monitoring.googleapis.com/v1" "monitoring.coreos.com/v1" $google }}
kind: {{ ternary "ClusterRules" "PrometheusRule" $google }}
metadata:
  name: {{ .Release.Name | quote }}
  {{- if not $google }}
  namespace: {{ .Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "trimtab.monitoringLabels" . | nindent 4 }}
{{- $team := regexReplaceAll "[^A-Za-z0-9]" (first (dig "labels" (list "team") (.Values.ledger | default dict))) "_" }}
spec: {{- .Files.Get "alerts.yaml" | replace "label_team" (print "label_" $team) | nindent 2 }}
{{- end }}
