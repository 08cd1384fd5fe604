# For promtool. Each alert has a subject that must fire and a near miss that must not.
rule_files: [../../charts/trimtab/alerts.yaml]
evaluation_interval: 1m
tests:
- interval: 1m
  input_series:
  - {series: 'trimtab_job_trouble{namespace="n",training_job="late",condition="DeadlineAtRisk"}', values: 1x70}
  - {series: 'trimtab_job_trouble{namespace="n",training_job="recovered",condition="DeadlineAtRisk"}', values: _x60 1x10}
  - {series: 'trimtab_job_spent_usd{namespace="n",training_job="dear"}', values: 91x70}
  - {series: 'trimtab_job_budget_usd{namespace="n",training_job="dear"}', values: 100x70}
  - {series: 'trimtab_job_spent_usd{namespace="n",training_job="thrifty"}', values: 89x70}
  - {series: 'trimtab_job_budget_usd{namespace="n",training_job="thrifty"}', values: 100x70}
  - {series: 'trimtab_job_trouble{namespace="n",training_job="hung",condition="Stalled"}', values: 1x70}
  - {series: 'trimtab_job_trouble{namespace="n",training_job="hung",condition="Profiled",reason="NotAdvancing"}', values: 1x70}
  - {series: 'trimtab_job_trouble{namespace="n",training_job="dark",condition="Profiled",reason="NoMetrics"}', values: 1x70}
  - {series: 'trimtab_pool_idle_hourly_usd{pool="idle",capacity="Spot"}', values: 11x70}
  - {series: 'trimtab_pool_idle_hourly_usd{pool="prepaid",capacity="Reserved"}', values: 90x70}
  - {series: 'trimtab_job_trouble{namespace="n",training_job="haunted",condition="Blocked"}', values: 1x70}
  - {series: 'trimtab_job_trouble{namespace="n",training_job="saving",condition="Blocked"}', values: _x60 1x10}
  - {series: 'trimtab_pool_dead_nodes{pool="dead"}', values: 1x70}
  - {series: 'trimtab_pool_dead_nodes{pool="mended"}', values: 1x60 0x10}
  - {series: 'trimtab_unmanaged_objects{kind="TrainingJob"}', values: 2x70}
  - {series: 'trimtab_unmanaged_objects{kind="AcceleratorPool"}', values: 0x70}
  - {series: 'trimtab_member_up{cluster_name="lost",reason="ClusterUnreachable"}', values: 0x70}
  - {series: 'trimtab_member_up{cluster_name="back",reason="ClusterUnreachable"}', values: 0x68 stale}
  - {series: 'trimtab_member_up{cluster_name="back",reason=""}', values: _x68 1x2}
  # A change of leader must not restart the hour.
  - {series: 'trimtab_pool_supply_failures{pool="dry",pod="a"}', values: 3x30 stale}
  - {series: 'trimtab_pool_supply_failures{pool="dry",pod="b"}', values: _x30 4x40}
  - {series: 'trimtab_pool_supply_failures{pool="restocked"}', values: 1x30 0x40}
  - {series: 'trimtab_leader{pod="a"}', values: 1x30 stale}
  - {series: 'trimtab_leader{pod="b"}', values: 0x30 1x30 0x10}
  promql_expr_test:
  - expr: count by (alertname, training_job, pool, cluster_name) (ALERTS{alertstate="firing"})
    eval_time: 70m
    exp_samples:
    - {labels: '{alertname="TrimtabDeadlineAtRisk",training_job="late"}', value: 1}
    - {labels: '{alertname="TrimtabBudgetNearlySpent",training_job="dear"}', value: 1}
    - {labels: '{alertname="TrimtabJobStalled",training_job="hung"}', value: 1}
    - {labels: '{alertname="TrimtabNoMetrics",training_job="dark"}', value: 1}
    - {labels: '{alertname="TrimtabIdleSpend",pool="idle"}', value: 1}
    - {labels: '{alertname="TrimtabLastingStockout",pool="dry"}', value: 1}
    - {labels: '{alertname="TrimtabJobBlocked",training_job="haunted"}', value: 1}
    - {labels: '{alertname="TrimtabMemberUnavailable",cluster_name="lost"}', value: 1}
    - {labels: '{alertname="TrimtabDeadNodes",pool="dead"}', value: 1}
    - {labels: '{alertname="TrimtabUnmanagedSpend"}', value: 1}
    - {labels: '{alertname="TrimtabNoLeader"}', value: 1}
  alert_rule_test:
  - {alertname: TrimtabNoLeader, eval_time: 60m, exp_alerts: []}
- interval: 1m
  input_series:
  - {series: 'trimtab_job_info{namespace="n",training_job="crashed",team="a",phase="Failed"}', values: _x390 1x10}
  - {series: 'trimtab_job_info{namespace="n",training_job="long-dead",team="a",phase="Failed"}', values: 1x400}
  - {series: 'trimtab_job_waiting{namespace="n",training_job="queued",team="b",reason="WaitingForCapacity"}', values: 1x200 stale}
  - {series: 'trimtab_job_waiting{namespace="n",training_job="queued",team="b",reason="Provisioning"}', values: _x200 1x200}
  - {series: 'trimtab_job_waiting{namespace="n",training_job="paused",team="b",reason="Suspended"}', values: 1x400}
  - {series: 'trimtab_job_trouble{namespace="n",training_job="haunted",team="c",condition="Blocked"}', values: 1x400}
  - {series: 'trimtab_budget_projected_usd{namespace="n",budget="tight",team="d"}', values: 120x400}
  - {series: 'trimtab_budget_limit_usd{namespace="n",budget="tight",team="d"}', values: 100x400}
  - {series: 'trimtab_budget_projected_usd{namespace="n",budget="roomy",team="x"}', values: 99x400}
  - {series: 'trimtab_budget_limit_usd{namespace="n",budget="roomy",team="x"}', values: 100x400}
  - {series: 'trimtab_budget_reached{namespace="n",budget="spent",team="e"}', values: 1x400}
  - {series: 'trimtab_budget_reached{namespace="n",budget="roomy",team="x"}', values: 0x400}
  - {series: 'kube_pod_labels{namespace="n",pod="lab-0",label_notebook_name="lab",label_team="f"}', values: 1x400}
  - {series: 'DCGM_FI_DEV_GPU_UTIL{namespace="gpu",pod="dcgm",exported_namespace="n",exported_pod="lab-0"}', values: 0x400}
  - {series: 'kube_pod_labels{namespace="n",pod="used-0",label_notebook_name="used",label_team="x"}', values: 1x400}
  - {series: 'DCGM_FI_DEV_GPU_UTIL{namespace="n",pod="used-0"}', values: 0x350 80 0x49}
  - {series: 'kube_pod_labels{namespace="n",pod="server",label_team="x"}', values: 1x400}
  - {series: 'DCGM_FI_DEV_GPU_UTIL{namespace="n",pod="server"}', values: 0x400}
  - {series: 'trimtab_finding_saving_usd{namespace="n",team="g",workload="Notebook/old",finding="idle"}', values: 30x400}
  - {series: trimtab_ledger_write_failures, values: 0x390 2x10}
  - {series: trimtab_leader, values: 1x400}
  promql_expr_test:
  - expr: count by (alertname, team) (ALERTS{alertstate="firing"})
    eval_time: 400m
    exp_samples:
    - {labels: '{alertname="TrimtabJobFailed",team="a"}', value: 1}
    - {labels: '{alertname="TrimtabJobWaitingLong",team="b"}', value: 1}
    - {labels: '{alertname="TrimtabJobBlocked",team="c"}', value: 1}
    - {labels: '{alertname="TrimtabBudgetOnCourseToPass",team="d"}', value: 1}
    - {labels: '{alertname="TrimtabBudgetReached",team="e"}', value: 1}
    - {labels: '{alertname="TrimtabIdleNotebook",team="f"}', value: 1}
    - {labels: '{alertname="TrimtabIdleNotebook",team="g"}', value: 1}
    - {labels: '{alertname="TrimtabLedgerUnwritable"}', value: 1}
