#include "cli/commands.h"

#include <algorithm>
#include <iostream>

#include "api/manifests.h"
#include "base/clock.h"
#include "base/files.h"
#include "cli/convert/convert.h"
#include "cli/doctor.h"
#include "cli/doctor_run.h"
#include "cli/explain.h"
#include "cli/report.h"
#include "cli/simulate.h"
#include "cli/simulator/scenario.h"
#include "cli/simulator/simulation.h"
#include "cli/terminal.h"
#include "cli/wait.h"

namespace trimtab::cli {
namespace {

constexpr std::size_t kMaxScenarioMiB = 64;
constexpr Duration kMaxReport = 400 * 24h;

Result<int> print(const Result<std::string>& text, int exitCode = 0) {
  if (!text) return fail(text.error());
  if (!(std::cout << *text << std::flush)) return fail("cannot write to standard output");
  return exitCode;
}

Result<std::vector<api::AcceleratorPool>> readPools(const std::string& file) {
  if (file.empty()) return {};
  const auto input = readInput(file);
  if (!input) return fail(input.error());
  return api::readAcceleratorPools(input->text, input->name);
}

Result<int> runSmoke(Session& session, const Arguments& arguments) {
  std::optional<Duration> timeout;
  if (!arguments.timeout.empty()) {
    const auto parsed = parseDuration(arguments.timeout);
    if (!parsed) return fail("--timeout", parsed.error());
    if (*parsed < 1s) return fail("--timeout: must be at least 1s");
    timeout = *parsed;
  }
  const auto output = doctorRun(session, arguments.smoke, timeout, arguments.asJson());
  if (!output) return fail(output.error());
  return print(output->text, output->exitCode);
}

}  // namespace

Result<int> runPlan(const Arguments& arguments) {
  if (arguments.subject.empty() && arguments.model.name.empty())
    return fail("give a file of TrainingJobs, or a preset such as --model llama-3.1-8b");
  const auto jobs = arguments.subject.empty() ? manifestFor(arguments.model) : readInput(arguments.subject);
  if (!jobs) return fail(jobs.error());
  std::optional<Input> pools;
  if (!arguments.poolsFile.empty()) {
    const auto read = arguments.poolsFile == arguments.subject ? jobs : readInput(arguments.poolsFile);
    if (!read) return fail(read.error());
    pools = *read;
  }
  PlanOptions options = arguments.plan;
  options.asJson = arguments.asJson();
  options.asHtml = arguments.format == "html";
  return print(plan(*jobs, pools, options, currentTime()));
}

Result<int> runSimulate(const Arguments& arguments) {
  const auto scenario = readInput(arguments.subject, kMaxScenarioMiB);
  if (!scenario) return fail(scenario.error());
  const auto ledger = simulator::readScenario(scenario->text, scenario->name).map(simulator::simulate);
  if (!ledger) return fail(ledger.error());
  if (!arguments.svgFile.empty()) {
    if (const auto written = writeFile(arguments.svgFile, timelineSvg(*ledger)); !written)
      return fail(written.error());
  }
  return print(arguments.asJson() ? ledgerJson(*ledger) : ledgerSummary(*ledger));
}

Result<int> runConvert(const Arguments& arguments) {
  const auto input = readInput(arguments.subject);
  if (!input) return fail(input.error());
  const auto converted = convert(*input, arguments.asJson());
  if (!converted) return fail(converted.error());
  for (const std::string& note : converted->notes) std::cerr << printable(note) << '\n';
  return print(converted->manifests);
}

Result<int> runReport(Session& session, const Arguments& arguments) {
  const auto range =
      parseRange(arguments.since.empty() ? "7d" : arguments.since, arguments.until, currentTime());
  if (!range) return fail(range.error());
  const Duration length = range->end - range->start;
  if (length < 1s || length > kMaxReport) return fail("--since: must be from 1s to 400d before the end");
  const auto pools = readPools(arguments.poolsFile);
  if (!pools) return fail(pools.error());
  const auto prometheus = session.prometheus();
  if (!prometheus) return fail(prometheus.error());

  const ClusterFlags& cluster = arguments.cluster;
  auto gathered =
      report::gather(session.client(), *prometheus,
                     {metrics::spanOf(range->end, length), cluster.allNamespaces ? "" : cluster.ns, *pools,
                      length >= 1h ? showProgress : nullptr});
  if (!gathered) return fail(gathered.error());
  for (const std::string& key : arguments.by) {
    const auto lacksIt = [&](const report::Entry& each) { return groupOf(each, key).empty(); };
    if (key != "finding" && !gathered->workloads.empty() && std::ranges::all_of(gathered->workloads, lacksIt))
      gathered->notes.push_back("--by: no workload has a value for \"" + key +
                                "\"; use namespace, model, kind, accelerator, finding or a label of theirs.");
  }
  const std::map<std::string, decltype(&reportTable)> formats{
      {"table", reportTable}, {"json", reportJson}, {"csv", reportCsv}, {"html", reportHtml}};
  return print(formats.at(arguments.format)(*gathered, arguments.by));
}

Result<int> runCosts(Session& session, const Arguments& arguments) {
  const Time now = currentTime();
  const auto range = parseRange(arguments.since.empty() ? formatDate(now).substr(0, 7) : arguments.since,
                                arguments.until, now);
  if (!range) return fail(range.error());
  const auto files = readLedger(session, arguments.costs, *range, now);
  if (!files) return fail(files.error());
  const ClusterFlags& cluster = arguments.cluster;
  const auto statement =
      statementOf(*files, *range, cluster.allNamespaces ? "" : cluster.ns, arguments.costs.shareIdle, now);
  if (!statement) return fail(statement.error());
  return print(costsText(*statement, arguments.by, arguments.format, arguments.costs));
}

Result<int> runExplain(Session& session, const Arguments& arguments) {
  return print(explain(session, arguments.subject, arguments.asJson(), currentTime()));
}

Result<int> runLogs(Session& session, const Arguments& arguments) {
  const auto printed = printLogs(session, arguments.subject, arguments.logs);
  if (!printed) return fail(printable(printed.error().message));
  return 0;
}

Result<int> runDoctor(Session& session, const Arguments& arguments) {
  if (arguments.smoke.pool) return runSmoke(session, arguments);
  const auto checks = examine(session, currentTime());
  return print(checksText(checks, arguments.asJson()),
               std::ranges::count(checks, Check::Verdict::Fail, &Check::verdict) > 0 ? 1 : 0);
}

Result<int> runWait(Session& session, const Arguments& arguments) {
  const auto timeout = arguments.timeout.empty() ? Duration() : parseDuration(arguments.timeout);
  if (!timeout) return fail("--timeout", timeout.error());
  const auto ending =
      waitFor(session, arguments.subject, arguments.timeout.empty() ? kNever : currentTime() + *timeout,
              arguments.asJson());
  if (!ending) return fail(ending.error());
  return static_cast<int>(*ending);
}

}  // namespace trimtab::cli
