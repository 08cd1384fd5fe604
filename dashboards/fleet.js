import {JOB, USD, board, figure, graph, grown, listing, marked, once, variable} from './parts.js';

const of = (metric, more = '') => `trimtab_${metric}{namespace=~"$namespace"${more}}`;
const rate = once(of('job_hourly_usd'));
const rateBy = (label) => `sum by (${label}) (${rate} * on (${JOB}) group_left (${label}) topk by (${JOB}) (1, ${of('job_info')}))`;
const idleRate = `sum(${once('trimtab_pool_idle_hourly_usd', 'pool')})`;

const spent = grown(of('job_spend_by_use_usd_total'), `${JOB}, uid, use`);
const unsavedAt = (offset) => `(sum(${once(of('job_unsaved_usd') + offset)}) or vector(0))`;
const unsaved = `(${unsavedAt('')} - ${unsavedAt(' offset $__range')})`;
const idle = `(sum${grown('trimtab_pool_idle_spend_usd_total', 'pool')} or vector(0))`;
const named = (expr, use) => marked(expr, 'use', use);

const findings = once(of('finding_saving_usd'), 'namespace, workload, finding, confidence');
const idlePools = `label_replace(${grown('trimtab_pool_idle_spend_usd_total', 'pool')} > 0, "workload", "AcceleratorPool/$1", "pool", "(.*)")`;

export default board(
  'Fleet',
  'Where the money for accelerators goes. Idle chips belong to no namespace, so that variable leaves them in.',
  [variable('namespace', 'trimtab_job_info').includeAll(true).allValue('.*').multi(true)],
  [
    figure({title: 'Spend', unit: USD, description: 'Jobs and idle chips, over the time range.'}, `(sum${spent} or vector(0)) + ${unsaved} + ${idle}`),
    figure({title: 'Spend an hour', unit: USD, description: 'Jobs and idle chips, now.'}, `(sum(${rate}) or vector(0)) + ${idleRate}`),
    figure(
      {title: 'Saved', unit: USD, description: 'By the jobs of this range over their whole lives, against running as first asked on on-demand capacity. Idle chips are not deducted.'},
      `sum(${once(`last_over_time(${of('job_savings_usd')}[$__range])`)})`,
    ),
    figure({title: 'Useful', unit: 'percentunit', description: "The share of the jobs' spend that bought saved training."},
      `sum${grown(of('job_spend_by_use_usd_total', ',use="useful"'), `${JOB}, uid`)} / sum${spent}`),
    figure({title: 'Idle chips', unit: 'short', description: 'On nodes that are up, with nothing using them.'}, `sum(${once('trimtab_pool_chips{state="idle"}', 'pool')})`),
    figure({title: 'Jobs running', unit: 'short', description: 'In the phase Running.'}, `count(${once(of('job_info', ',phase="Running"'))}) or vector(0)`),
    graph({title: 'Spend an hour by namespace', unit: USD, stacked: true, description: 'What jobs hold, and what stands idle.'},
      {'{{namespace}}': `sum by (namespace) (${rate})`, idle: idleRate}),
    listing(
      {title: 'Spend by use', unit: USD, column: 'Spend', description: 'Saved training, start-up, lost work, overlap during moves, training not yet saved, and idle chips.'},
      `sum by (use) ${spent} or ${named(unsaved, 'unsaved')} or ${named(idle, 'idle')}`,
    ),
    graph({title: 'Spot share', unit: 'percentunit', width: 8, description: "Of the jobs' spend an hour."},
      {spot: `(sum(${rate} and on (${JOB}) ${of('job_info', ',capacity="Spot"')}) or vector(0)) / (sum(${rate}) > 0)`}),
    graph({title: 'GPU against TPU', unit: USD, width: 8, stacked: true, description: "The jobs' spend an hour on each."}, {'{{family}}': rateBy('family')}),
    graph({title: 'Idle chips by pool', unit: 'short', width: 8, stacked: true, description: 'Nodes that are booting are not counted.'},
      {'{{pool}}': once('trimtab_pool_chips{state="idle"}', 'pool')}),
    listing({title: 'Spend by namespace and model', unit: USD, column: 'Spend', description: 'Over the time range, less training not yet saved.'}, `sum by (namespace, model) ${spent}`),
    listing(
      {title: 'Most wasteful jobs', unit: USD, column: 'Unused', description: "Each job's spend over the range, times the share of its tensor cores that stood unused."},
      `topk(10, sum by (${JOB}) ${spent} * (1 - ${once(`avg_over_time(${of('job_compute_utilization_ratio')}[$__range])`)}))`,
    ).overrideByName('training_job', [
      {id: 'links', value: [{title: 'Open', url: '/d/trimtab-job?${datasource:queryparam}&${__url_time_range}&var-namespace=${__data.fields.namespace}&var-training_job=${__value.text}'}]},
    ]),
    listing(
      {title: 'Findings', unit: USD, width: 24, column: 'Could save', description: 'In Observe mode, what trimtab report finds for the last day in workloads of any kind. Otherwise, each pool’s idle spend.'},
      `topk(25, ${findings} or ${marked(`sum by (workload) (${idlePools})`, 'finding', 'idle')})`,
    ),
  ],
);
