import {JOB, USD, board, figure, graph, grown, happenings, listing, marked, once, select, variable} from './parts.js';

const CHOSEN = 'namespace=~"$namespace",team=~"$team"';
const of = (metric, more = '') => select(metric, CHOSEN + more);
const rate = once(of('job_hourly_usd'), `${JOB}, team`);
const rateBy = (label) => `sum by (${label}) (${rate} * on (${JOB}) group_left (${label}) topk by (${JOB}) (1, ${of('job_info')}))`;
const idleRate = `sum(${once(select('pool_idle_hourly_usd'), 'pool')})`;
const idleChips = once(select('pool_chips', 'state="idle"'), 'pool');

// A total of the ledger outlives the jobs that made it. A correction can lower it.
const ROW = 'namespace, team, pool, use';
// A total that is new in the range began at zero, whatever its first sample says. That it is new is known if the
// ledger was scraped at the start of the range, or began after it. Otherwise its least value must do.
const began = select('ledger_start_time_seconds');
const seenWhole = `(${began} offset $__range or last_over_time(${began}[$__range]) >= time() - $__range_s)`;
function entered(metric, more = '') {
  const series = of(metric, more);
  const last = `${once(series, ROW)} or ${once(`last_over_time(${series}[$__range])`, ROW)}`;
  const first = `${once(`${series} offset $__range`, ROW)} or min by (${ROW}) (min_over_time(${series}[$__range])) * scalar(0 * max${seenWhole} or vector(1))`;
  return `((${last}) - (${first}))`;
}
const ledger = entered('ledger_spend_usd');
// In Observe mode there is no ledger, and these stand in for it.
const observed = once(of('observed_spend_usd'), 'namespace, team, use');
const nodeRates = once(select('node_hourly_usd'), 'node_name, pool, accelerator, capacity');
const spendBy = (labels) => `sum by (${labels}) ${ledger} > 0 or sum by (${labels}) (${observed})`;

const byUse = grown(of('job_spent_by_use_usd'), `${JOB}, uid, use`);
const unsavedAt = (offset) => `(sum(${once(of('job_unsaved_usd') + offset)}) or vector(0))`;
const unsaved = `(${unsavedAt('')} - ${unsavedAt(' offset $__range')})`;
const notJobs = entered('ledger_spend_usd', ',use!="job"');

// Well-fed trainers keep their tensor cores at least this busy, as "trimtab report" assumes too.
const HEALTHY = 0.3;
const activity = once(`avg_over_time(${of('job_compute_utilization_ratio')}[$__range])`);
const findings = once(of('finding_saving_usd'), 'namespace, team, workload, finding, confidence');
const idlePools = `label_replace(sum by (pool) ${entered('ledger_spend_usd', ',use=~"idle|unused-reservation"')} > 0, "workload", "AcceleratorPool/$1", "pool", "(.*)")`;
const budget = (metric) => once(select(`budget_${metric}`, 'team=~"$team"'), 'namespace, budget');
const OVER_RANGE = 'It covers the time range, or in Observe mode the last day.';

export default board(
  'Fleet',
  'Where the money for accelerators goes. Idle nodes belong to no namespace or team, so choosing one leaves them out of the totals.',
  [
    variable('namespace', 'Namespace', 'trimtab_owner_info').includeAll(true).allValue('.*').multi(true),
    variable('team', 'Team', 'trimtab_owner_info').includeAll(true).allValue('.*').multi(true),
  ],
  [
    figure({title: 'Spend', unit: USD, description: `Jobs, other pods and idle nodes. ${OVER_RANGE}`}, `sum${ledger} or sum(${observed})`),
    figure({title: 'Spend per hour', unit: USD, description: 'Jobs and idle nodes now, or in Observe mode every node with chips.'},
      `(sum(${rate}) or vector(0)) + ${idleRate} or sum(${nodeRates})`),
    figure(
      {title: 'Saved', unit: USD, description: 'Against the same work as first asked, on on-demand capacity. The cost of idle nodes is deducted.'},
      `sum${entered('ledger_baseline_usd')} - sum${ledger}`,
    ),
    figure({title: 'Useful share', unit: 'percentunit', description: "The share of the jobs' spend that bought saved training."},
      `sum${grown(of('job_spent_by_use_usd', ',use="useful"'), `${JOB}, uid`)} / sum${byUse}`),
    figure({title: 'Idle chips', unit: 'short', description: 'On nodes that are up, with nothing using them.'}, `sum(${idleChips})`),
    figure({title: 'Jobs running', unit: 'short', description: 'In the phase Running.'}, `count(${once(of('job_info', ',phase="Running"'))}) or vector(0)`),
    graph({title: 'Spend per hour by team', unit: USD, stacked: true, description: 'What the jobs of each team hold, and what stands idle.'},
      {'{{team}}': `sum by (team) (${rate})`, 'Idle nodes': idleRate}),
    graph({title: 'Spend per hour by kind of node', unit: USD, stacked: true, description: 'Every node with chips in the operator’s own cluster, whoever uses it.'},
      {'{{accelerator}} ({{capacity}})': `sum by (accelerator, capacity) (${nodeRates})`}),
    listing({title: 'Spend by team and namespace', unit: USD, column: 'Spend', description: OVER_RANGE}, spendBy('team, namespace, use')),
    listing(
      {title: 'Spend by use', unit: USD, column: 'Spend', description: 'Saved training, start-up, lost work, overlap during moves, training not yet saved, and what no job held.'},
      `sum by (use) ${byUse} or ${marked(unsaved, 'use', 'unsaved')} or sum by (use) ${notJobs}`,
    ),
    graph({title: 'Budgets used', unit: 'percentunit', description: "The share of each TrainingBudget's limit that is spent in its period."},
      {'{{namespace}}/{{budget}}': `${budget('spent_usd')} / (${budget('limit_usd')} > 0)`}),
    listing({title: 'Budgets at the end of their period', unit: 'percentunit', column: 'Projected share of the limit', description: 'Above 100%, a budget is on course to be passed.'},
      `${budget('projected_usd')} / (${budget('limit_usd')} > 0)`),
    graph({title: 'Waiting jobs by reason', unit: 'short', stacked: true, description: 'Jobs that hold no chips, by the reason of their Placed condition.'},
      {'{{reason}}': `count by (reason) (${once(of('job_waiting'), `${JOB}, reason`)})`}),
    listing({title: 'Jobs that waited', unit: 'short', column: 'Still waiting', description: 'Each job that waited in the time range, and why. "trimtab explain" says more.'},
      `${once(of('job_waiting'), 'namespace, training_job, team, reason')} or 0 * ${once(`last_over_time(${of('job_waiting')}[$__range])`, 'namespace, training_job, team, reason')}`),
    graph({title: 'Spend per hour by cluster', unit: USD, width: 24, stacked: true, description: 'What the jobs hold in each cluster. The operator’s own is named local.'},
      {'{{cluster_name}}': rateBy('cluster_name')}),
    graph({title: 'Spot share', unit: 'percentunit', width: 8, description: "Of the jobs' spend per hour."},
      {Spot: `(sum(${rate} and on (${JOB}) ${of('job_info', ',capacity="Spot"')}) or vector(0)) / (sum(${rate}) > 0)`}),
    graph({title: 'GPU against TPU', unit: USD, width: 8, stacked: true, description: "The jobs' spend per hour on each."}, {'{{family}}': rateBy('family')}),
    graph({title: 'Idle chips by pool', unit: 'short', width: 8, stacked: true, description: 'Nodes that are booting are not counted.'}, {'{{pool}}': idleChips}),
    listing({title: 'Spend by namespace and model', unit: USD, column: 'Spend', description: 'What jobs spent over the time range.'},
      `sum by (namespace, model) ${grown(of('job_spent_usd'), JOB)}`),
    listing(
      {title: 'Most wasteful jobs', unit: USD, column: 'Wasted', description: "Each job's spend over the time range, times how far its tensor cores fell short of being 30% busy."},
      `topk(10, ${grown(of('job_spent_usd'), JOB)} * clamp_min(1 - ${activity} / ${HEALTHY}, 0))`,
    ).overrideByName('training_job', [
      {id: 'links', value: [{title: 'Open', url: '/d/trimtab-job?${datasource:queryparam}&${__url_time_range}&var-namespace=${__data.fields.namespace}&var-training_job=${__value.text}'}]},
    ]),
    listing(
      {title: 'Findings', unit: USD, width: 24, column: 'Could save', description: 'In Observe mode, what trimtab report finds for the last day in workloads of any kind. Otherwise, each pool’s idle spend.'},
      `topk(25, ${findings} or ${marked(`sum by (workload) (${idlePools})`, 'finding', 'idle')})`,
    ),
  ],
  happenings(CHOSEN, false),
);
