{{- if ne .Values.mode "Member" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{- include "trimtab.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "trimtab.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ .Values.serviceAccount.name | quote }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ . | quote }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- include "trimtab.selector" . | nindent 12 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: operator
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args: {{- include "trimtab.arguments" . | trim | nindent 8 }}
        ports:
        - {name: metrics, containerPort: 8080}
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 5
          timeoutSeconds: 5
        resources: {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        {{- if .Values.prometheus.credentialsSecret }}
        - {name: credentials, mountPath: /etc/trimtab/credentials, readOnly: true}
        {{- end }}
        {{- if .Values.prometheus.caConfigMap }}
        - {name: authority, mountPath: /etc/trimtab/authority, readOnly: true}
        {{- end }}
        {{- range .Values.members }}
        {{- if .kubeconfigSecret }}
        - {name: member-{{ .name }}, mountPath: /etc/trimtab/members/{{ .name }}, readOnly: true}
        {{- end }}
        {{- if dig "prometheus" "credentialsSecret" "" . }}
        - {name: prometheus-{{ .name }}, mountPath: /etc/trimtab/prometheus/{{ .name }}, readOnly: true}
        {{- end }}
        {{- end }}
      volumes:
      {{- /* They are optional, so that one member's missing Secret does not keep the operator from starting. */}}
      {{- range $member := .Values.members }}
      {{- with .kubeconfigSecret }}
      - {name: member-{{ $member.name }}, secret: {secretName: {{ . | quote }}, optional: true}}
      {{- end }}
      {{- with dig "prometheus" "credentialsSecret" "" . }}
      - {name: prometheus-{{ $member.name }}, secret: {secretName: {{ . | quote }}, optional: true}}
      {{- end }}
      {{- end }}
      {{- with .Values.prometheus.credentialsSecret }}
      - {name: credentials, secret: {secretName: {{ . | quote }}}}
      {{- end }}
      {{- with .Values.prometheus.caConfigMap }}
      - {name: authority, configMap: {name: {{ . | quote }}}}
      {{- end }}
{{- if gt (int .Values.replicaCount) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
spec:
  minAvailable: 1
  selector:
    matchLabels: {{- include "trimtab.selector" . | nindent 6 }}
{{- end }}
{{- end }}
