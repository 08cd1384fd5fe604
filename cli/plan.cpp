#include "cli/plan.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/manifests.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/table.h"
#include "planner/fit.h"
#include "planner/ranking.h"

namespace trimtab::cli {
namespace {

using planner::Candidate;
using planner::Obstacle;
using planner::Ranking;

Json toJson(const Candidate& candidate, const api::Work& work) {
  Json json = api::toJson(candidate.placement);
  json["hours"] = inHours(candidate.time);
  json["costUSD"] = candidate.cost.usd();
  json["stepsPerSecond"] = candidate.speed.stepsPerSecond ? Json(*candidate.speed.stepsPerSecond) : Json();
  json["source"] = api::nameOf(candidate.speed.source);
  if (const auto speed = candidate.speed.stepsPerSecond) {
    json["cautiousStepsPerSecond"] = *speed * candidate.speed.cautious / candidate.speed.pace;
    if (work.tokensPerStep && candidate.priced) {
      json["perMillionTokensUSD"] =
          candidate.placement.hourly.usd() / 3600 / (*speed * static_cast<double>(*work.tokensPerStep)) * 1e6;
    }
  }
  if (!candidate.priced) json["costUSD"] = json["hourlyUSD"] = nullptr;
  if (candidate.obstacle != Obstacle::None) json["rejected"] = candidate.rejected;
  return json;
}

std::string asJsonText(const Ranking& ranking, const api::TrainingJob& job) {
  Json output = {
      {"choice", nullptr}, {"candidates", Json::array()}, {"deadlineAtRisk", ranking.deadlineAtRisk}};
  for (const Candidate& candidate : ranking.candidates)
    output["candidates"].push_back(toJson(candidate, job.spec.work));
  if (ranking.choice() != nullptr) output["choice"] = output["candidates"][0];
  if (const planner::MemoryNeed need = planner::memoryNeeded(job); need.likely > 0) {
    output["memoryGiB"] = {{"least", need.least / kGibibyte}, {"likely", need.likely / kGibibyte}};
  }
  return dumpJson(output, 2) + "\n";
}

std::string summary(const Ranking& ranking, const api::TrainingJob& job) {
  const Candidate* choice = ranking.choice();
  if (choice == nullptr) return "Nothing fits.\n";
  if (choice->speed.source == api::SpeedSource::Unknown) {
    return fmt::format(
        "Choice: {}.\nThe job's length is unknown, so the figures are for one day of its work at the size "
        "it asks for.\n"
        "For the whole run, give spec.work.expectedRuntime, or work.steps, work.tokensPerStep and "
        "model.parameters.\n",
        describe(choice->placement));
  }
  std::string text = fmt::format("Choice: {}, about {} in {}.\n", describe(choice->placement),
                                 formatMoney(choice->cost), formatDuration(choice->time));
  if (ranking.deadlineAtRisk) text += "Nothing can make the deadline, so this is the fastest.\n";
  if (const std::string warning = budgetWarning(job, *choice); !warning.empty()) text += warning + ".\n";
  return text;
}

std::string asTable(const Ranking& ranking, const api::TrainingJob& job) {
  std::vector<Row> open{
      {"POOL", "ACCELERATOR", "CHIPS", "NODES", "CAPACITY", "PRICE", "STEPS/S", "TIME", "COST"}};
  std::vector<Row> ruledOut{{"POOL", "CHIPS", "RULED OUT BECAUSE"}};
  bool stranded = false;
  for (const Candidate& each : ranking.candidates) {
    const api::Placement& placement = each.placement;
    if (each.obstacle != Obstacle::None) {
      ruledOut.push_back({placement.pool, std::to_string(placement.chips), each.rejected});
      continue;
    }
    stranded = stranded || each.bill > placement.hourly;
    open.push_back(
        {join(placement.pools(), "+"), placement.accelerator, std::to_string(placement.chips),
         std::to_string(placement.nodes), api::nameOf(placement.capacity), formatRate(placement.hourly),
         each.speed.stepsPerSecond ? fmt::format("{:.3g}", *each.speed.stepsPerSecond) : "-",
         formatDuration(each.time), formatMoney(each.cost) + (each.bill > placement.hourly ? "*" : "")});
  }
  std::string text = summary(ranking, job);
  if (open.size() > 1) text += "\n" + formatTable(open);
  if (stranded) text += "* pays for a whole node, though it uses only some of its chips\n";
  if (ruledOut.size() > 1) text += "\n" + formatTable(ruledOut);
  return text;
}

}  // namespace

Result<std::string> plan(const Input& job, const Input& pools, bool asJson, Time now) {
  const auto jobs = api::readTrainingJobs(job.text, job.name);
  if (!jobs) return fail(jobs.error());
  if (jobs->size() > 1)
    return fail(fmt::format("{}: holds {} TrainingJobs; plan one at a time", job.name, jobs->size()));
  const auto resources = api::readAcceleratorPools(pools.text, pools.name);
  if (!resources) return fail(resources.error());

  std::map<std::string, planner::Pool> resolved;
  std::vector<planner::Offer> offers;
  for (const api::AcceleratorPool& resource : *resources) {
    const auto [pool, isNew] = resolved.emplace(resource.meta.name, planner::resolvePool(resource));
    if (!isNew)
      return fail(fmt::format("{}: two AcceleratorPools have metadata.name {}; rename one", pools.name,
                              resource.meta.name));
    offers.push_back(planner::emptyPoolOffer(pool->second, resource.status.history));
  }
  // A job read from a cluster keeps what it has measured and done, but is placed as if it were not running.
  api::TrainingJob planned = jobs->front();
  planned.status.attempts.clear();
  if (planned.meta.created == Time{}) planned.meta.created = now;
  const Ranking ranking = planner::rank(planned, offers, {}, now);
  return asJson ? asJsonText(ranking, planned) : asTable(ranking, planned);
}

}  // namespace trimtab::cli
