# Merge into Argo CD's argocd-cm.
# Never set ttlSecondsAfterFinished on a job that an Application self-heals: once the TTL deletes it,
# Argo CD creates it again, and it runs and is paid for again.
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd}
data:
  resource.customizations.health.trimtab.dev_TrainingJob: |
    local status = obj.status or {}
    local byPhase = {Succeeded = "Healthy", Failed = "Degraded", Suspended = "Suspended"}
    local health = {status = byPhase[status.phase or ""] or "Progressing", message = (status.display or {}).message or ""}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Admitted" and condition.status == "False" then health.status = "Degraded" end
    end
    return health
