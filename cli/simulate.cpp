#include "cli/simulate.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/table.h"

namespace trimtab::cli {
namespace {

using simulator::JobRecord;
using simulator::RunRecord;

std::string endingOf(const JobRecord& job) {
  const auto finished = job.finished();
  if (!finished) return "did not finish: " + textAt(api::toJson(job.status), {"display", "message"});
  std::string text = "finished after " + formatDuration(*finished - job.submitted);
  if (!job.deadline) return text;
  const bool met = *finished <= *job.deadline;
  return fmt::format("{}, {} {} its deadline", text,
                     formatDuration(std::chrono::abs(*job.deadline - *finished)), met ? "before" : "PAST");
}

// The reason's opening clause, without its figures.
std::string gistOf(const std::string& reason) {
  return reason.substr(0, std::min(reason.find(": finishing"), reason.find(", which needs")));
}

std::string storyOf(const JobRecord& job) {
  std::vector<Row> rows{{"START", "LENGTH", "POOL", "CHIPS", "END"}};
  for (const RunRecord& run : job.runs) {
    const std::string why = run.how == simulator::RunEnd::Failed ? "out of memory" : gistOf(run.stopReason);
    rows.push_back({formatDuration(run.start), formatDuration(run.end - run.start),
                    api::describePools(run.placement), std::to_string(run.placement.chips),
                    api::nameOf(run.how) + (why.empty() ? "" : ": " + why)});
  }
  return formatTable(rows);
}

}  // namespace

std::string ledgerJson(const simulator::Ledger& ledger) {
  Json output = {{"nodes", Json::array()},
                 {"jobs", Json::array()},
                 {"costUSD", (ledger.bill + ledger.egress).usd()},
                 {"egressUSD", ledger.egress.usd()}};
  for (const simulator::NodeRecord& node : ledger.nodes) {
    output["nodes"].push_back({{"id", node.id},
                               {"pool", node.pool},
                               {"startSeconds", inSeconds(node.start)},
                               {"endSeconds", inSeconds(node.end)}});
  }
  for (const JobRecord& job : ledger.jobs) {
    Json attempts = Json::array();
    for (const RunRecord& run : job.runs) {
      attempts.push_back({{"pool", run.placement.pool},
                          {"cluster", run.placement.cluster},
                          {"egressUSD", run.egress.usd()},
                          {"chips", run.placement.chips},
                          {"nodes", run.nodes},
                          {"startSeconds", inSeconds(run.start)},
                          {"endSeconds", inSeconds(run.end)},
                          {"end", api::nameOf(run.how)},
                          {"reason", run.reason}});
    }
    output["jobs"].push_back({{"name", job.name},
                              {"costUSD", job.status.cost.meter.settled.usd()},
                              {"attempts", std::move(attempts)}});
    if (!job.deadline) continue;
    Json& entry = output["jobs"].back();
    entry["deadlineMet"] = job.finished() && job.finished() <= job.deadline;
    entry["deadlineProbabilities"] = Json::array();
    for (const auto& [time, probability] : job.deadlineProbabilities)
      entry["deadlineProbabilities"].push_back({{"seconds", inSeconds(time)}, {"probability", probability}});
  }
  return dumpJson(output) + "\n";
}

std::string ledgerSummary(const simulator::Ledger& ledger) {
  constexpr std::size_t kMaxStories = 5;
  std::string text;
  Money charged;
  for (const JobRecord& job : ledger.jobs) {
    const api::Cost& cost = job.status.cost;
    charged += cost.meter.settled;
    text += fmt::format("{}: {}{}, {}, {}; {}\n", job.name, formatMoney(cost.meter.settled),
                        cost.baseline && job.finished()
                            ? fmt::format(" (about {} as asked, on on-demand)", formatMoney(*cost.baseline))
                            : "",
                        counted(job.status.migrations, "move"), counted(job.status.preemptions, "preemption"),
                        endingOf(job));
    if (ledger.jobs.size() <= kMaxStories && !job.runs.empty()) text += "\n" + storyOf(job) + "\n";
  }
  return text + fmt::format("Simulated bill: {}, of which {} is for chips booting or idle{}.\n",
                            formatMoney(ledger.bill + ledger.egress),
                            formatMoney(std::max(Money{}, ledger.bill - charged)),
                            ledger.egress > Money{} ? fmt::format(", and {} for the egress of checkpoints",
                                                                  formatMoney(ledger.egress))
                                                    : "");
}

}  // namespace trimtab::cli
