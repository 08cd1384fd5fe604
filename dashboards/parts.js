// What the three dashboards are built from.
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import * as prometheus from '@grafana/grafana-foundation-sdk/prometheus';
import * as stat from '@grafana/grafana-foundation-sdk/stat';
import * as statetimeline from '@grafana/grafana-foundation-sdk/statetimeline';
import * as table from '@grafana/grafana-foundation-sdk/table';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';

const datasource = {type: 'prometheus', uid: '${datasource}'};

export const USD = 'currencyUSD';
export const JOB = 'namespace, training_job, model';

// Grafana's dashboard linter wants every query to honour these two variables.
export const select = (metric, matchers = '') => `trimtab_${metric}{${['job=~"$job",instance=~"$instance"', matchers].filter(Boolean).join(',')}}`;

// Two replicas can show one series around a change of leader, so each is taken once.
export const once = (series, labels = JOB) => `max by (${labels}) (${series})`;

// A total's exact growth over the dashboard's range. increase() would extrapolate, and miss a short job's start.
export function grown(series, labels) {
  const last = once(`max_over_time(${series}[$__range])`, labels);
  return `(${last} - (${once(`${series} offset $__range`, labels)} or 0 * ${last}))`;
}

// The same series with one more label, so that several can be joined with "or".
export const marked = (expr, label, value) => `label_replace(${expr}, "${label}", "${value}", "", "")`;

function fill(builder, {title, description, unit, width = 12, height = 8}, queries, shape) {
  builder.title(title).description(description).unit(unit).span(width).height(height).datasource(datasource);
  Object.entries(queries).forEach(([legend, expr], index) => {
    const query = new prometheus.DataqueryBuilder().refId(String.fromCharCode(65 + index)).expr(expr);
    builder.withTarget(shape(query.legendFormat(legend).datasource(datasource)));
  });
  return builder;
}

export const figure = (about, expr) =>
  fill(new stat.PanelBuilder(), {width: 4, height: 4, ...about}, {[about.title]: expr}, (query) => query.instant())
    .colorMode(common.BigValueColorMode.None)
    .graphMode(common.BigValueGraphMode.None)
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']));

export const graph = (about, queries) =>
  fill(new timeseries.PanelBuilder(), about, queries, (query) => query.range())
    .fillOpacity(about.stacked ? 60 : 10)
    .stacking(new common.StackingConfigBuilder().mode(about.stacked ? common.StackingMode.Normal : common.StackingMode.None))
    .legend(new common.VizLegendOptionsBuilder().showLegend(true).displayMode(common.LegendDisplayMode.List).placement(common.LegendPlacement.Bottom));

export const timeline = (about, queries) =>
  fill(new statetimeline.PanelBuilder(), about, queries, (query) => query.range())
    .colorScheme(new dashboard.FieldColorBuilder().mode(dashboard.FieldColorModeId.PaletteClassic));

export const listing = (about, expr) =>
  fill(new table.PanelBuilder(), about, {[about.title]: expr}, (query) => query.instant().format(prometheus.PromQueryFormat.Table))
    .withTransformation({id: 'organize', options: {excludeByName: {Time: true}, renameByName: {Value: about.column}}})
    .sortBy([new common.TableSortByFieldStateBuilder().displayName(about.column).desc(true)]);

export const variable = (name, label, series) =>
  new dashboard.QueryVariableBuilder(name)
    .label(label)
    .datasource(datasource)
    .query(`label_values(${series}, ${name})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc);

// These two choose among the operator's scrape targets. They are hidden, since "Job" would be taken for a TrainingJob.
const target = (name, label) =>
  variable(name, label, 'trimtab_leader')
    .includeAll(true)
    .allValue('.+')
    .multi(true)
    .current({text: 'All', value: '$__all'})
    .hide(dashboard.VariableHide.HideVariable);

// Marks each move and each preemption of the jobs that match.
export const happenings = (matchers, shown) =>
  [['Moves', 'moved', 'blue'], ['Preemptions', 'preempted', 'red']].map(([name, what, colour]) => ({
    name,
    datasource,
    enable: shown,
    iconColor: colour,
    expr: `${once(`delta(${select(`job_times_${what}`, matchers)}[$__rate_interval])`, 'namespace, training_job')} > 0`,
    titleFormat: `{{namespace}}/{{training_job}} was ${what}`,
  }));

export function board(name, description, variables, panels, annotations = []) {
  const builder = new dashboard.DashboardBuilder(`Trimtab / ${name}`)
    .uid(`trimtab-${name.toLowerCase()}`)
    .description(description)
    .tags(['trimtab'])
    .time({from: 'now-24h', to: 'now'})
    .refresh('1m')
    .readonly()
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .withVariable(new dashboard.DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'));
  for (const other of ['Fleet', 'Job', 'Operator'].filter((each) => each !== name)) {
    const link = new dashboard.DashboardLinkBuilder(other).type(dashboard.DashboardLinkType.Link).icon('dashboard');
    builder.link(link.url(`/d/trimtab-${other.toLowerCase()}?\${datasource:queryparam}`).keepTime(true));
  }
  [target('job', 'Job'), target('instance', 'Instance'), ...variables].forEach((each) => builder.withVariable(each));
  panels.forEach((panel, index) => builder.withPanel(panel.id(index + 1)));
  const built = builder.build();
  // The SDK gives every variable the defaults of an interval variable, which the schema lacks.
  for (const each of built.templating.list) ['auto', 'auto_min', 'auto_count'].forEach((key) => delete each[key]);
  built.annotations = {list: annotations};
  return built;
}
