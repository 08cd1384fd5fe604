apiVersion: v2
name: trimtab
description: The CRDs, ServiceAccount and RBAC of Trimtab, which rightsizes GPU and TPU training jobs
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
