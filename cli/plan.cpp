#include "cli/plan.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/manifests.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/advice.h"
#include "cli/candidates.h"
#include "core/capacity/providers.h"
#include "core/planner/catalog_pools.h"
#include "core/planner/fit.h"
#include "core/planner/preferences.h"

namespace trimtab::cli {
namespace {

using planner::Candidate;
using planner::Ranking;

constexpr std::size_t kRowsFromCatalog = 8;

Json toJson(const Ranking& ranking, const api::TrainingJob& job) {
  Json output = {{"job", job.meta.name},
                 {"choice", nullptr},
                 {"candidates", Json::array()},
                 {"deadlineAtRisk", ranking.deadlineAtRisk}};
  for (const Candidate& candidate : ranking.candidates)
    output["candidates"].push_back(cli::toJson(candidate, job.spec.work));
  if (ranking.choice() != nullptr) output["choice"] = output["candidates"][0];
  if (const planner::MemoryNeed need = planner::memoryNeeded(job); need.likely > 0)
    output["memoryGiB"] = {{"least", need.minimum / kGibibyte}, {"likely", need.likely / kGibibyte}};
  return output;
}

std::string summary(const Ranking& ranking) {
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
  return text;
}

std::string warningsOf(const Ranking& ranking, const api::TrainingJob& job, bool doubtfulPrice) {
  const Candidate* choice = ranking.choice();
  if (choice == nullptr) return "";
  std::string text;
  for (const std::string& warning :
       {budgetWarning(job, *choice), planner::splitWarning(job.spec, choice->placement)})
    text += warning.empty() ? "" : warning + ".\n";
  if (doubtfulPrice) text += "This spot price is doubtful, because it is so far below the on-demand price.\n";
  return text;
}

struct Offers {
  std::map<std::string, planner::Pool> pools;
  std::vector<planner::Offering> all;

  // False if it already has one of that name.
  bool add(const api::AcceleratorPool& resource) {
    const auto [pool, isNew] = pools.emplace(resource.meta.name, core::resolvePool(resource));
    if (isNew) all.push_back(planner::emptyPoolOffering(pool->second, resource.status.history));
    return isNew;
  }
};

// Only --region brings a doubtful price of the catalog into the ranking.
bool choiceIsDoubtful(const Ranking& ranking, const Offers& catalog) {
  if (ranking.choice() == nullptr) return false;
  const auto found = catalog.pools.find(ranking.choice()->placement.pool);
  return found != catalog.pools.end() && found->second.price && found->second.price->doubtful;
}

Result<> checkRegions(const std::vector<std::string>& regions) {
  for (const std::string& region : regions) {
    if (planner::catalogPools({region}).empty())
      return fail(fmt::format(
          "--region: the catalog has no prices in \"{}\"; try us-central1, or leave it out for all", region));
  }
  return {};
}

}  // namespace

Result<std::string> plan(const Input& jobs, const std::optional<Input>& pools, const PlanOptions& options,
                         Time now) {
  const auto resources = api::readTrainingJobs(jobs.text, jobs.name);
  if (!resources) return fail(resources.error());
  const auto given =
      pools ? api::readAcceleratorPools(pools->text, pools->name) : std::vector<api::AcceleratorPool>{};
  if (!given) return fail(given.error());
  const auto assumed = parseAssumptions(options.assumptions);
  if (!assumed) return fail(assumed.error());
  if (const auto known = checkRegions(options.regions); !known) return fail(known.error());

  Offers offerings;
  Offers catalog;
  for (const api::AcceleratorPool& resource : *given) {
    if (!offerings.add(resource))
      return fail(fmt::format("{}: two AcceleratorPools have metadata.name {}; rename one", pools->name,
                              resource.meta.name));
  }
  const bool fromCatalog = !pools || options.catalog;
  std::set<std::string> topologies;
  for (const api::TrainingJob& job : *resources) {
    if (job.spec.tpu) topologies.insert(job.spec.tpu->topology);
  }
  for (const api::AcceleratorPool& resource : planner::catalogPools(options.regions, topologies)) {
    if (catalog.add(resource)) catalog.all.back().fromCatalog = true;
    if (fromCatalog && offerings.add(resource)) offerings.all.back().fromCatalog = true;
  }

  Json plans = Json::array();
  std::vector<std::string> texts;
  for (api::TrainingJob job : *resources) {
    // A job read from a cluster keeps what it has measured and done, but is placed as if it were not running.
    job.status.attempts.clear();
    if (job.meta.created == Time{}) job.meta.created = now;
    // The catalog's pools have neither the labels nor the names of a cluster's.
    if (!pools) {
      job.spec.poolSelector = {};
      job.spec.pools.clear();
    }
    const Ranking ranking = planner::rank(job, offerings.all, assumed->ranking, now);
    const planner::Advice advice =
        planner::advise(job, ranking, {offerings.all, catalog.all}, assumed->ranking, assumed->advice, now);
    plans.push_back(toJson(ranking, job));
    plans.back().update(
        {{"advice", adviceJson(advice, job.spec.work)}, {"assumptions", assumptionsJson(*assumed)}});
    const bool doubtful = choiceIsDoubtful(ranking, catalog);
    plans.back()["doubtfulPrice"] = doubtful;
    texts.push_back((resources->size() > 1 ? job.meta.name + "\n" : "") + summary(ranking) +
                    warningsOf(ranking, job, doubtful) +
                    candidateTables(ranking, fromCatalog ? kRowsFromCatalog : ranking.candidates.size()) +
                    adviceText(advice, ranking));
  }
  if (options.asJson) return dumpJson(plans.size() == 1 ? plans.front() : Json{{"items", plans}}, 2) + "\n";
  return join(texts, "\n") + assumptionsText(*assumed);
}

}  // namespace trimtab::cli
