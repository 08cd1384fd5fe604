import {board, figure, graph, once, select, timeline} from './parts.js';

const perSecond = (metric, label) => `sum by (${label}) (rate(${select(metric)}[$__rate_interval]))`;
const passTime = (quantile) => `histogram_quantile(${quantile}, ${perSecond('pass_duration_seconds_bucket', 'le')})`;

export default board('Operator', "The operator's own health.", [], [
  figure({title: 'Leaders', unit: 'short', width: 6, description: 'There should be one.'}, `sum(${select('leader')})`),
  figure({title: 'Replicas', unit: 'short', width: 6, description: 'The operator replicas that Prometheus scrapes.'}, `count(${select('leader')})`),
  figure({title: 'Since the last profile', unit: 's', width: 6, description: 'The time since Prometheus last answered the leader.'}, `time() - max(${select('last_profile_timestamp_seconds')})`),
  figure({title: 'Pools not ready', unit: 'short', width: 6, description: 'The pools that can supply no new nodes.'}, `sum(1 - ${once(select('pool_ready'), 'pool')})`),
  graph({title: 'Queued calls', unit: 'short', description: 'Batches of calls that wait for a worker.'}, {Batches: `max(${select('queued_batches')})`}),
  graph({title: 'Jobs by phase', unit: 'short', stacked: true, description: 'Pending jobs are the queue for capacity.'},
    {'{{phase}}': `count by (phase) (${once(select('job_info'), 'namespace, training_job, phase')})`}),
  graph({title: 'Errors', unit: 'ops', width: 8, description: 'Failed calls, by the system called.'}, {'{{source}}': perSecond('errors_total', 'source')}),
  graph({title: 'API requests', unit: 'reqps', width: 8, description: 'By HTTP status; 0 is no reply.'}, {'{{code}}': perSecond('api_requests_total', 'code')}),
  graph({title: 'Decision latency', unit: 's', width: 8, description: 'The time to decide on all that changed.'}, {Median: passTime(0.5), '99th percentile': passTime(0.99)}),
  timeline({title: 'Clusters', unit: 'short', width: 24, height: 5, description: 'It is 1 while the operator can use the cluster. Its own, local, needs only a leader.'},
    {'{{cluster_name}}': `${once(select('member_up'), 'cluster_name')} or label_replace(max(${select('leader')}), "cluster_name", "local", "", "")`}),
  timeline({title: 'Leader', unit: 'short', width: 24, height: 5, description: 'Which replica led.'}, {'{{instance}}': `max by (instance) (${select('leader')}) == 1`}),
]);
