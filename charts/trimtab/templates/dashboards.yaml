{{- if and .Values.dashboards.enabled (ne .Values.mode "Member") }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-dashboard-{{ base $path | trimSuffix ".json" }}
  namespace: {{ $.Values.dashboards.namespace | default $.Release.Namespace | quote }}
  labels: {{- merge (include "trimtab.labels" $ | fromYaml) $.Values.dashboards.labels | toYaml | nindent 4 }}
data:
  trimtab-{{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
