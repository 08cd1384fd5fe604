#include "cli/plan.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/manifests.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/candidates.h"
#include "cli/plan_answer.h"
#include "core/capacity/providers.h"
#include "core/planner/catalog_pools.h"
#include "core/planner/deadline_risk.h"
#include "core/planner/fit.h"
#include "core/planner/preferences.h"
#include "core/planner/warnings.h"

namespace trimtab::cli {
namespace {

using planner::Candidate;
using planner::Ranking;

Json toJson(const PlanAnswer& answer, const Assumed& assumed) {
  const Ranking& ranking = answer.ranking;
  const api::JobSpec& spec = answer.job.spec;
  const auto describeFully = [&](const Candidate& candidate) {
    Json json = cli::toJson(candidate, spec.work);
    json.update(rangesJson(candidate, spec));
    return json;
  };
  Json output = {{"job", answer.job.meta.name},
                 {"choice", nullptr},
                 {"candidates", Json::array()},
                 {"bestOnEachChip", Json::array()},
                 {"deadlineAtRisk", ranking.deadlineAtRisk},
                 {"doubtfulPrice", answer.doubtfulPrice},
                 {"warnings", answer.warnings},
                 {"advice", adviceJson(answer.advice, spec.work)},
                 {"assumptions", assumptionsJson(assumed)}};
  for (const Candidate& candidate : ranking.candidates)
    output["candidates"].push_back(describeFully(candidate));
  for (const Candidate* best : planner::bestOnEachChip(ranking))
    output["bestOnEachChip"].push_back(describeFully(*best));
  if (answer.deadlineProbability) output["deadlineProbability"] = *answer.deadlineProbability;
  const Candidate* choice = ranking.choice();
  if (choice != nullptr) output["choice"] = output["candidates"][0];
  if (choice != nullptr && choice->speed.source == api::SpeedSource::Unknown)
    output["cannotEstimate"] = planner::whyLengthIsUnknown(spec);
  if (const planner::MemoryNeed need = planner::memoryNeeded(
          answer.job, choice != nullptr ? choice->placement.chips : ranking.asked.chips);
      need.likely > 0)
    output["memoryGiB"] = {{"least", need.minimum / kGibibyte}, {"likely", need.likely / kGibibyte}};
  return output;
}

std::string render(const std::vector<PlanAnswer>& answers, const Assumed& assumed,
                   const PlanOptions& options) {
  if (options.asHtml) return planPage(answers, assumed);
  if (options.asJson) {
    Json plans = Json::array();
    for (const PlanAnswer& answer : answers) plans.push_back(toJson(answer, assumed));
    return dumpJson(plans.size() == 1 ? plans.front() : Json{{"items", plans}}, 2) + "\n";
  }
  std::vector<std::string> texts;
  texts.reserve(answers.size());
  for (const PlanAnswer& answer : answers)
    texts.push_back((answers.size() > 1 ? answer.job.meta.name + "\n" : "") + planText(answer, options.all));
  return join(texts, "\n") + (options.all ? assumptionsText(assumed) : assumptionsSummary(assumed));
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

void addWarnings(PlanAnswer& answer, const Offers& offers) {
  const Candidate* choice = answer.ranking.choice();
  const api::TrainingJob& job = answer.job;
  for (const std::string& name : job.spec.clusters) {
    const auto isThere = [&](const auto& each) { return each.second.spec.cluster == name; };
    if (name != "*" && std::ranges::none_of(offers.pools, isThere))
      answer.warnings.push_back(
          fmt::format("No pool has the spec.cluster {}; add one, or correct spec.clusters", name));
  }
  if (choice == nullptr) return;
  const planner::Pool& pool = offers.pools.at(choice->placement.pool);
  std::string priceWarning = planner::priceWarning(pool);
  answer.doubtfulPrice = !priceWarning.empty();
  const auto trusted = std::ranges::find_if(answer.ranking.candidates, [&](const Candidate& each) {
    return each.rejectReason == planner::RejectReason::None &&
           each.speed.source != api::SpeedSource::Unknown &&
           planner::priceWarning(offers.pools.at(each.placement.pool)).empty();
  });
  if (answer.doubtfulPrice && trusted != answer.ranking.candidates.end())
    priceWarning += fmt::format(". Without such prices, the best is {}, about {}",
                                describe(trusted->placement), formatEstimate(trusted->cost));
  answer.warnings.insert(
      answer.warnings.end(),
      {budgetWarning(job, *choice), planner::splitWarning(job.spec, choice->placement),
       planner::portingWarning(job.spec, choice->placement), priceWarning, planner::modelWarning(job.spec),
       planner::networkWarning(job.spec, choice->placement), planner::regionWarning(job.spec),
       planner::distanceWarning(job.spec, pool)});
  std::erase(answer.warnings, "");
}

std::optional<double> probabilityOnChoice(const PlanAnswer& answer, const planner::Assumptions& assumptions) {
  const Candidate* choice = answer.ranking.choice();
  const auto deadline = answer.job.deadline();
  if (choice == nullptr || !deadline || choice->speed.source == api::SpeedSource::Unknown)
    return std::nullopt;
  if (!budgetWarning(answer.job, *choice).empty()) return 0;
  Ranking started = answer.ranking;
  started.staying = *choice;
  return planner::deadlineProbability(started, answer.job, assumptions, *deadline - answer.now, {});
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
    const auto& tpu = job.spec.tpu;
    if (!tpu) continue;
    topologies.insert(tpu->topology);
    // The catalog's usual slices end at 512 chips.
    if (std::max(tpu->chips, tpu->maxChips) > 512) topologies.insert({"8x8x16", "8x16x16", "16x16x16"});
  }
  for (const api::AcceleratorPool& resource : planner::catalogPools(options.regions, topologies)) {
    if (catalog.add(resource)) catalog.all.back().fromCatalog = true;
    if (fromCatalog && offerings.add(resource)) offerings.all.back().fromCatalog = true;
  }

  std::vector<PlanAnswer> answers;
  for (api::TrainingJob job : *resources) {
    // A job read from a cluster keeps what it has measured and done, but is placed as if it were not running.
    job.status.attempts.clear();
    if (job.meta.created == Time{}) job.meta.created = now;
    // The catalog's pools have neither the labels, the names nor the clusters of real ones.
    if (!pools) {
      job.spec.poolSelector = {};
      job.spec.pools.clear();
      job.spec.clusters.clear();
    }
    PlanAnswer& answer =
        answers.emplace_back(PlanAnswer{.job = job,
                                        .ranking = planner::rank(job, offerings.all, assumed->ranking, now),
                                        .fromCatalog = fromCatalog,
                                        .now = now});
    answer.advice = planner::advise(job, answer.ranking, {offerings.all, catalog.all}, assumed->ranking,
                                    assumed->advice, now);
    addWarnings(answer, offerings);
    answer.deadlineProbability = probabilityOnChoice(answer, assumed->ranking);
  }
  return render(answers, *assumed, options);
}

}  // namespace trimtab::cli
