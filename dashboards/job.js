import {USD, board, figure, graph, happenings, marked, once, select, timeline, variable} from './parts.js';

const CHOSEN = 'namespace="$namespace",training_job="$training_job"';
const series = (metric) => select(`job_${metric}`, CHOSEN);
const now = (metric) => `max(${series(metric)})`;
const last = (metric) => `max(last_over_time(${series(metric)}[$__range]))`;

// In one query, since a job need have neither a budget nor a deadline.
const lines = (all) => ({'{{line}}': Object.entries(all).map(([name, expr]) => marked(expr, 'line', name)).join(' or ')});

export default board(
  'Job',
  'One TrainingJob: where it ran, how fast, and at what cost.',
  [variable('namespace', 'Namespace', 'trimtab_job_info'), variable('training_job', 'TrainingJob', 'trimtab_job_info{namespace="$namespace"}')],
  [
    figure({title: 'Spent', unit: USD, description: 'Since the job was created.'}, last('spent_usd')),
    figure({title: 'Progress', unit: 'percentunit', description: 'A guess, if the trainer has no step gauge.'}, last('progress_ratio')),
    figure({title: 'Cost per epoch', unit: USD, description: 'Projected; needs work.stepsPerEpoch.'}, last('epoch_cost_usd')),
    figure({title: 'Cost per million tokens', unit: USD, description: 'Projected; needs work.tokensPerStep.'}, `1e6 * ${last('token_cost_usd')}`),
    figure({title: 'Saved', unit: USD, description: 'Against the same work as first asked, on on-demand capacity.'}, last('savings_usd')),
    figure({title: 'Preemptions', unit: 'short', description: 'They use no retries.'}, last('times_preempted')),
    timeline({title: 'Chips by placement', unit: 'short', width: 24, height: 6, description: 'The chips that it held in each pool, with the pool’s cluster.'},
      {'{{pool}} ({{accelerator}}, {{capacity}}, {{cluster_name}})': `${once(series('info'), 'pool, accelerator, capacity, cluster_name')} * on () group_left ${now('chips')}`}),
    graph({title: 'Steps per second', unit: 'short', description: 'Measured on the placement of the moment.'}, {Speed: now('steps_per_second')}),
    graph({title: 'Utilisation', unit: 'percentunit', description: 'Tensor core activity, and accelerator memory in use.'},
      {'Tensor cores': now('compute_utilization_ratio'), Memory: now('memory_utilization_ratio')}),
    graph({title: 'Budget', unit: USD, width: 8, description: 'The job saves and suspends before its spend passes the budget.'},
      lines({Spent: now('spent_usd'), Projected: now('projected_usd'), Budget: now('budget_usd')})),
    graph({title: 'Deadline', unit: 's', width: 8, description: 'The job is on time while its time to finish is less than its time to the deadline.'},
      lines({'Time to finish': `${now('eta_timestamp_seconds')} - time()`, 'Time to deadline': `${now('deadline_timestamp_seconds')} - time()`})),
    graph({title: 'Spend by use', unit: USD, width: 8, stacked: true, description: 'Training counts as useful once it is saved.'},
      {'{{use}}': once(series('spent_by_use_usd'), 'use'), unsaved: now('unsaved_usd')}),
  ],
  happenings(CHOSEN, true),
);
