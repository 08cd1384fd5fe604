#include "tests/support/resources.h"

#include <fmt/core.h>

#include "base/yaml.h"
#include "core/capacity/providers.h"

namespace trimtab::test {
namespace {

template <class T>
T only(const Result<std::vector<T>>& read) {
  if (!read) throw std::invalid_argument(read.error().message);
  return read->at(0);
}

}  // namespace

Json yaml(const std::string& text) { return only(parseYaml(text)).value; }

std::string jobManifest(const std::string& spec) {
  const bool hasTemplate = yaml("{" + spec + "}").contains("template");
  return fmt::format(
      "apiVersion: trimtab.dev/v1alpha1\nkind: TrainingJob\nmetadata: {{name: job, namespace: team, uid: "
      "job-uid}}\nspec: {{{}{}}}\n",
      hasTemplate ? "" : "template: {spec: {containers: [{name: trainer, image: train}]}}, ", spec);
}

std::string poolManifest(const std::string& name, const std::string& spec) {
  return fmt::format(
      "---\napiVersion: trimtab.dev/v1alpha1\nkind: AcceleratorPool\nmetadata: {{name: {0}, uid: {0}-uid, "
      "labels: {{id: {0}}}}}\nspec: {{{1}}}\n",
      name, spec);
}

api::TrainingJob job(const std::string& spec) {
  return only(api::readTrainingJobs(jobManifest(spec), "job"));
}

api::AcceleratorPool pool(const std::string& name, const std::string& spec) {
  return only(api::readAcceleratorPools(poolManifest(name, spec), "pool"));
}

Market::Market(std::initializer_list<std::pair<const char*, const char*>> pools) {
  for (const auto& [name, spec] : pools) pools_.push_back(core::resolvePool(pool(name, spec)));
}

planner::Ranking Market::rank(const api::TrainingJob& trainingJob) const {
  std::vector<planner::Offering> offerings;
  offerings.reserve(pools_.size());
  for (const planner::Pool& each : pools_)
    offerings.push_back(planner::emptyPoolOffering(
        each, histories.contains(each.name) ? histories.at(each.name) : api::PoolHistory{}));
  return planner::rank(trainingJob, offerings, {}, Time{});
}

const planner::Candidate& candidate(const planner::Ranking& ranking, const std::string& pool, int chips) {
  const auto found = std::ranges::find_if(ranking.candidates, [&](const planner::Candidate& each) {
    return each.placement.pool == pool && each.placement.chips == chips && each.placement.otherSlices.empty();
  });
  if (found == ranking.candidates.end())
    throw std::out_of_range(fmt::format("no candidate of {} chips in {}", chips, pool));
  return *found;
}

}  // namespace trimtab::test
