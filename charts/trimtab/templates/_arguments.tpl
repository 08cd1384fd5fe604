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
{{- range $name, $value := $prometheus.headers }}
- {{ printf "--prometheus-header=%s=%s" $name $value | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
