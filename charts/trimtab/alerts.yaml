groups:
- name: trimtab
  interval: 1m
  rules:
  - alert: TrimtabDeadlineAtRisk
    expr: max by (namespace, training_job, team) (trimtab_job_trouble{condition="DeadlineAtRisk"}) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.training_job }} will miss its deadline.'
      runbook: Run trimtab explain on it, then allow more chips, raise maxHourlyUSD or move the deadline.
  - alert: TrimtabBudgetNearlySpent
    expr: >-
      max by (namespace, training_job, team) (trimtab_job_spent_usd)
      > 0.9 * max by (namespace, training_job, team) (trimtab_job_budget_usd)
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.training_job }} has spent 90% of its budget.'
      runbook: Raise spec.goal.budgetUSD, or let the job save and suspend.
  - alert: TrimtabJobStalled
    expr: max by (namespace, training_job, team) (trimtab_job_trouble{condition="Stalled"}) == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.training_job }} holds chips and makes no progress.'
      runbook: Read the trainer's log. Suspending and resuming the job restarts it from its checkpoint.
  - alert: TrimtabJobBlocked
    expr: max by (namespace, training_job, team) (trimtab_job_trouble{condition="Blocked"}) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.training_job }} waits for a pod that has not been confirmed ended.'
      runbook: The job's Blocked condition names the pod or the member cluster, and says how to override the wait.
  - alert: TrimtabMemberUnavailable
    expr: max by (cluster_name) (trimtab_member_up) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Trimtab cannot use cluster {{ $labels.cluster_name }}. Its jobs are blocked, and its idle nodes stay up.
      runbook: Run trimtab doctor, which gives the cause and the cure. Its trainers carry on meanwhile.
  - alert: TrimtabJobFailed
    # A failed job may stay for good, so this fires only for an hour.
    expr: >-
      max by (namespace, training_job, team) (trimtab_job_info{phase="Failed"})
      unless on (namespace, training_job) last_over_time(trimtab_job_info{phase="Failed"}[6h] offset 1h)
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.training_job }} has failed.'
      runbook: Run trimtab explain and trimtab logs on it. An edit that mends the job starts it again.
  - alert: TrimtabJobWaitingLong
    expr: max by (namespace, training_job, team) (trimtab_job_waiting{reason!~"Suspended|WaitingForCheaperCapacity"})
    for: 6h
    labels: {severity: info}
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.training_job }} has waited for 6 hours.'
      runbook: Run trimtab explain on it to see what it waits for.
  - alert: TrimtabBudgetOnCourseToPass
    expr: >-
      max by (namespace, budget, team) (trimtab_budget_projected_usd)
      > (max by (namespace, budget, team) (trimtab_budget_limit_usd) > 0)
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The jobs of TrainingBudget {{ $labels.namespace }}/{{ $labels.budget }} are on course to pass its limit.
      runbook: Run trimtab costs to see what spends it, then raise limitUSD or suspend some jobs.
  - alert: TrimtabBudgetReached
    expr: max by (namespace, budget, team) (trimtab_budget_reached) == 1
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: TrainingBudget {{ $labels.namespace }}/{{ $labels.budget }} has reached its limit.
      runbook: Its Reached condition says what that does to its jobs. Raise the limit, or wait for the next period.
  - alert: TrimtabIdleNotebook
    # The first part needs kube-state-metrics to keep the pods' labels. The second is for Observe mode.
    expr: >-
      max by (namespace, team, workload) (
        label_replace(label_replace(
          (kube_pod_labels{label_notebook_name!=""} or kube_pod_labels{label_component="singleuser-server"})
          and on (namespace, pod) (max by (namespace, pod) (
            label_replace(label_replace(DCGM_FI_DEV_GPU_UTIL, "namespace", "$1", "exported_namespace", "(.+)"),
              "pod", "$1", "exported_pod", "(.+)")) == 0),
          "team", "$1", "label_team", "(.+)"), "workload", "Pod/$1", "pod", "(.+)")
        or trimtab_finding_saving_usd{finding="idle", workload=~"Notebook/.+"})
    for: 2h
    labels: {severity: info}
    annotations:
      summary: '{{ $labels.workload }} in {{ $labels.namespace }} is a notebook that holds chips and does not use them.'
      runbook: Ask its owner to stop it, or turn on your notebook server's culling of idle notebooks.
  - alert: TrimtabLedgerUnwritable
    expr: max(trimtab_ledger_write_failures) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Trimtab cannot write its ledger. Jobs run on, and their spend is entered when it can.
      runbook: The operator's log says why. Check its right to update ConfigMaps, and any quota in its namespace.
  - alert: TrimtabDeadNodes
    expr: max by (pool) (trimtab_pool_dead_nodes) > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Pool {{ $labels.pool }} pays for nodes that have not been Ready for longer than its provisionTimeout.
      runbook: The pool's DeadNodes condition says why Trimtab has not deleted them. Repair or delete their VMs.
  - alert: TrimtabUnmanagedSpend
    expr: max by (kind) (trimtab_unmanaged_objects) > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The operator is in Observe mode, and a {{ $labels.kind }} still holds nodes that nothing will release.
      runbook: Set mode=Manage and drain=true, wait until every pool is Drained, and only then set mode=Observe.
  - alert: TrimtabIdleSpend
    expr: max by (pool) (trimtab_pool_idle_hourly_usd{capacity!="Reserved"}) > 10
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has spent over $10 per hour on idle chips for an hour.
      runbook: Check its minNodes, scaling and paused, and look for pods without chips that keep its nodes.
  - alert: TrimtabLastingStockout
    expr: max by (pool) (trimtab_pool_supply_failures) > 0
    for: 1h
    labels: {severity: info}
    annotations:
      summary: Pool {{ $labels.pool }} has failed to supply nodes for an hour.
      runbook: Read status.backoff of the AcceleratorPool, then raise the quota or add a zone or a pool.
  - alert: TrimtabNoMetrics
    expr: >-
      max by (namespace, training_job, team)
      (trimtab_job_trouble{condition="Profiled", reason=~"NoMetrics|MetricsUnavailable"}) == 1
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.training_job }} cannot be measured, so it is not rightsized.'
      runbook: Run trimtab doctor. The job's Profiled condition names the missing metric.
  - alert: TrimtabNoLeader
    expr: absent(trimtab_leader == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No Trimtab replica leads, so preempted jobs stay down and idle nodes stay up.
      runbook: Read the operator's log and its Lease. Running jobs carry on meanwhile.
