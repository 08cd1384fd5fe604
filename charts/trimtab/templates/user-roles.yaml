{{- if ne .Values.mode "Member" }}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  labels:
    {{- include "trimtab.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
- apiGroups: [trimtab.dev]
  resources: [trainingjobs, trainingbudgets{{ if eq $role "view" }}, acceleratorpools{{ end }}]
  verbs: [{{ $verbs }}]
{{- end }}
{{- end }}
