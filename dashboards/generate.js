// Writes the chart's dashboards, or with --check fails if they are not current. It also writes them as
// TypeScript, for tsc to hold against the types of @grafana/schema.
import {readFileSync, writeFileSync} from 'node:fs';

import fleet from './fleet.js';
import job from './job.js';
import operator from './operator.js';

let typed = `import type {Dashboard} from '@grafana/schema';
// JSON holds an enum's values, and not its members.
type Plain<T> = T extends string ? \`\${T}\` : T extends object ? {[K in keyof T]: Plain<T[K]>} : T;
`;
for (const [name, dashboard] of Object.entries({fleet, job, operator})) {
  const file = `../charts/trimtab/dashboards/${name}.json`;
  const text = `${JSON.stringify(dashboard, null, 1)}\n`;
  if (!process.argv.includes('--check')) {
    writeFileSync(file, text);
  } else if (readFileSync(file, 'utf8') !== text) {
    throw new Error(`${file} is out of date; run: make generate`);
  }
  // These two belong to the Prometheus plugin, whose fields the schema does not list.
  const list = dashboard.annotations.list.map(({expr, titleFormat, ...rest}) => rest);
  typed += `export const ${name}: Plain<Dashboard> = ${JSON.stringify({...dashboard, annotations: {list}})};\n`;
}
writeFileSync('node_modules/.checked.ts', typed);
