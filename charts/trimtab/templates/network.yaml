{{- if ne .Values.mode "Member" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
spec:
  # Each replica is to be scraped, since only the leader has the jobs' series.
  clusterIP: None
  selector: {{- include "trimtab.selector" . | nindent 4 }}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
{{- with .Values.networkPolicy }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-operator
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "trimtab.selector" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
  - ports: [{port: 8080}]
    from: {{- toYaml .from | nindent 6 }}
  egress: {{- toYaml .egress | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
