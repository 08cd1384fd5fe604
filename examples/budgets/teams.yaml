# A platform team's budgets. They are in the operator's namespace, where researchers cannot edit them.
apiVersion: trimtab.dev/v1alpha1
kind: TrainingBudget
metadata: {name: nlp, namespace: trimtab-system}
spec:
  namespaceSelector: {matchLabels: {team: nlp}}
  limitUSD: 20000
  period: Month
  maxHourlyUSD: 300
---
# With no selector, it covers every job in the cluster.
apiVersion: trimtab.dev/v1alpha1
kind: TrainingBudget
metadata: {name: cluster, namespace: trimtab-system}
spec:
  limitUSD: 100000
  action: Warn
