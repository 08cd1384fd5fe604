{{- define "trimtab.arguments" }}
{{- $google := .Values.google }}
{{- $prometheus := .Values.prometheus }}
{{- if and $google.capacityAdvice (not $google.cluster) }}
{{- fail "google.capacityAdvice needs google.cluster" }}
{{- end }}
{{- if and (or $google.cluster $google.refreshPrices $prometheus.googleAuth) (not $google.workloadIdentity) }}
{{- fail "google.cluster, google.refreshPrices and prometheus.googleAuth need google.workloadIdentity=true" }}
{{- end }}
{{- if and $prometheus.user (not $prometheus.credentialsSecret) }}
{{- fail "prometheus.user needs prometheus.credentialsSecret, a Secret with the key password" }}
{{- end }}
{{- if and (eq .Values.mode "Observe") (not $prometheus.url) }}
{{- fail "mode=Observe needs prometheus.url" }}
{{- end }}
{{- $flags := dict "listen" "0.0.0.0:8080" "namespace" .Release.Namespace "observe" (eq .Values.mode "Observe")
  "log-format" .Values.log.format "log-level" .Values.log.level "drain" .Values.drain
  "job-namespaces" (join "," .Values.namespaces) "discover" (join "," .Values.discovery.nodePools)
  "discover-compute-classes" (join "," .Values.discovery.computeClasses)
  "discover-karpenter" (join "," .Values.discovery.karpenterNodePools)
  "placeholder-image" .Values.placeholderImage "prometheus-url" $prometheus.url
  "prometheus-cluster" $prometheus.cluster "prometheus-user" $prometheus.user
  "prometheus-google-auth" $prometheus.googleAuth "workload-identity" $google.workloadIdentity
  "gke-cluster" $google.cluster "refresh-prices" $google.refreshPrices "capacity-advice" $google.capacityAdvice
  "ledger-labels" (join "," (dig "labels" (list) (.Values.ledger | default dict)))
  "no-preemption" (not (dig "enabled" true (.Values.preemption | default dict)))
  "no-job-logs" (empty (include "trimtab.readsLogs" .)) }}
{{- if $prometheus.credentialsSecret }}
{{- $key := ternary "token" "password" (empty $prometheus.user) }}
{{- $_ := set $flags (printf "prometheus-%s-file" $key) (print "/etc/trimtab/credentials/" $key) }}
{{- end }}
{{- if $prometheus.caConfigMap }}
{{- $_ := set $flags "prometheus-ca-file" "/etc/trimtab/authority/ca.crt" }}
{{- end }}
{{- range $api, $url := $google.endpoints }}
{{- $_ := set $flags (print $api "-url") $url }}
{{- end }}
{{- range $flag, $value := merge $flags .Values.tuning }}
{{- if $value }}
{{- /* The kubelet would expand $(NAME). */}}
- {{ ternary (print "--" $flag) (printf "--%s=%v" $flag $value) (kindIs "bool" $value) | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
{{- range $flag, $value := .Values.egress }}
- {{ printf "--%s=%v" $flag $value | quote }}
{{- end }}
{{- include "trimtab.memberArguments" . }}
{{- range $name, $value := $prometheus.headers }}
- {{ printf "--prometheus-header=%s=%s" $name $value | replace "$" "$$" | quote }}
{{- end }}
{{- end }}

{{- define "trimtab.memberArguments" }}
{{- $names := list }}
{{- range .Values.members }}
{{- if ne $.Values.mode "Manage" }}
{{- fail "members needs mode=Manage" }}
{{- end }}
{{- if or (eq .name "local") (has .name $names) }}
{{- fail (printf "members: the name %s is taken; choose another" .name) }}
{{- end }}
{{- $names = append $names .name }}
{{- if eq (empty .kubeconfigSecret) (empty .server) }}
{{- fail (printf "members: give %s either kubeconfigSecret or server" .name) }}
{{- end }}
{{- $prometheus := deepCopy (.prometheus | default dict) }}
{{- if and (or .server (dig "google" "cluster" "" .) $prometheus.googleAuth) (not $.Values.google.workloadIdentity) }}
{{- fail (printf "members: the server, google.cluster and prometheus.googleAuth of %s need google.workloadIdentity=true" .name) }}
{{- end }}
{{- if and $prometheus.cluster (not $prometheus.url) (not $.Values.prometheus.url) }}
{{- fail (printf "members: the prometheus.cluster of %s needs its prometheus.url, or the chart's own" .name) }}
{{- end }}
{{- if and $prometheus.cluster (not $prometheus.url) (not $.Values.prometheus.cluster) }}
{{- fail (printf "members: %s shares the chart's Prometheus, so set prometheus.cluster to tell this cluster's series from its" .name) }}
{{- end }}
{{- if and (or $prometheus.credentialsSecret $prometheus.googleAuth) (not $prometheus.url) }}
{{- fail (printf "members: the credentials for the Prometheus of %s need its prometheus.url" .name) }}
{{- end }}
{{- $member := omit . "kubeconfigSecret" }}
{{- if .kubeconfigSecret }}
{{- $_ := set $member "kubeconfig" (printf "/etc/trimtab/members/%s/kubeconfig" .name) }}
{{- end }}
{{- if $prometheus.credentialsSecret }}
{{- $_ := set $prometheus "tokenFile" (printf "/etc/trimtab/prometheus/%s/token" .name) }}
{{- end }}
{{- $_ := set $member "prometheus" (omit $prometheus "credentialsSecret") }}
- {{ printf "--member=%s" (toJson $member) | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
