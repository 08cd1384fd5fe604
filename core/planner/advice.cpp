#include "core/planner/advice.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace trimtab::planner {
namespace {

bool isOpen(const Candidate& each) { return each.priced && each.rejectReason <= RejectReason::NotWorthIt; }

std::vector<Candidate> frontierOf(const Ranking& ranking) {
  // A dearer placement is listed only if it cuts the time to this share of the one before.
  constexpr double kNoticeablyFaster = 0.9;
  std::vector<Candidate> all;
  std::ranges::copy_if(ranking.candidates, std::back_inserter(all), [](const Candidate& each) {
    return each.priced && each.rejectReason <= RejectReason::TooSlow;
  });
  std::ranges::stable_sort(all, {}, [](const Candidate& each) { return std::pair(each.cost, each.time); });
  std::vector<Candidate> frontier;
  for (const Candidate& each : all) {
    if (frontier.empty() || inSeconds(each.time) < kNoticeablyFaster * inSeconds(frontier.back().time))
      frontier.push_back(each);
  }
  return frontier;
}

// A runtime that was given or measured is for the model as it is, so it is scaled as the prior would be.
api::TrainingJob withModel(const api::TrainingJob& job, const api::Model& model, const Shape& shape) {
  api::TrainingJob variant = job;
  variant.spec.model = model;
  const auto effort = [&](api::JobSpec spec) {
    spec.work.tokensPerStep = spec.work.tokensPerStep.value_or(1 << 18);
    spec.model.parameters = spec.model.parameters.value_or(1e9);
    return *operationsPerStep(spec) / expectedThroughput(spec, shape);
  };
  const double factor = effort(variant.spec) / effort(job.spec);
  if (auto& runtime = variant.spec.work.expectedRuntime) runtime = fromSeconds(inSeconds(*runtime) * factor);
  for (api::Measurement& each : variant.status.measurements) {
    if (each.stepsPerSecond) *each.stepsPerSecond /= factor;
  }
  if (model.memoryBytes && model.parameters) {
    const auto estimate = [](api::Model each) {
      each.memoryBytes.reset();
      return expectedMemory(each).likely;
    };
    *variant.spec.model.memoryBytes *= estimate(model) / estimate(job.spec.model);
  }
  return variant;
}

std::vector<std::pair<std::string, api::Model>> changesTo(const api::Model& model, double prunedShare) {
  std::vector<std::pair<std::string, api::Model>> changes;
  const auto add = [&](std::string name) -> api::Model& {
    return changes.emplace_back(std::move(name), model).second;
  };
  if (model.precision == api::Precision::Fp32) add("bf16").precision = api::Precision::Bf16;
  if (model.precision != api::Precision::Fp8) add("fp8").precision = api::Precision::Fp8;
  if (model.method == api::Method::Full) add("LoRA").method = api::Method::Lora;
  if (model.method != api::Method::Qlora) add("QLoRA").method = api::Method::Qlora;
  if (model.parameters) *add(fmt::format("{:.0f}% pruned", prunedShare * 100)).parameters *= 1 - prunedShare;
  return changes;
}

std::optional<Candidate> bestOnTpu(const api::TrainingJob& job, const Candidate& choice, const Market& market,
                                   const Assumptions& assumptions, Time now) {
  api::TrainingJob ported = job;
  ported.spec.framework = api::Framework::Jax;
  ported.spec.tpu = {.chips = choice.placement.chips, .minChips = 1, .maxChips = 8 * choice.placement.chips};
  ported.spec.poolSelector = {};
  ported.spec.pools.clear();
  ported.status.origin.reset();
  // The GPUs stay on offer, as the job's expected runtime is for one of them.
  std::vector<Offering> offerings(market.offerings.begin(), market.offerings.end());
  const auto isTpu = [](const Offering& each) { return each.pool->family() == api::Family::Tpu; };
  if (std::ranges::none_of(offerings, isTpu))
    std::ranges::copy_if(market.catalog, std::back_inserter(offerings), isTpu);
  const Ranking ranking = rank(ported, offerings, assumptions, now);
  const auto best = std::ranges::find_if(ranking.candidates, [](const Candidate& each) {
    return isOpen(each) && each.placement.family() == api::Family::Tpu;
  });
  return best == ranking.candidates.end() ? std::nullopt : std::optional(*best);
}

void addEgress(Advice& advice, const Ranking& ranking, std::span<const Offering> offerings,
               const AdviceAssumptions& assumed) {
  const auto poolOf = [&](const Candidate& candidate) -> const Pool& {
    return *std::ranges::find(offerings, candidate.placement.pool, [](const Offering& each) {
              return each.pool->name;
            })->pool;
  };
  const auto regionOf = [](const Pool& pool) {
    const Machine* machine = findMachine(pool.spec.machineType);
    return pool.spec.region.empty() && machine != nullptr ? usualRegion(*machine) : pool.spec.region;
  };
  const Candidate& choice = *ranking.choice();
  const std::string home = assumed.dataRegion.empty() ? regionOf(poolOf(choice)) : assumed.dataRegion;
  const auto egressTo = [&](const Candidate& candidate) {
    const Pool& pool = poolOf(candidate);
    if (regionOf(pool) == home) return Money{};
    return Money::fromUsd(assumed.dataGiB * (findMachine(pool.spec.machineType) != nullptr
                                                 ? assumed.regionEgressUsd
                                                 : assumed.cloudEgressUsd));
  };
  advice.egress = egressTo(choice);
  Money minimum = choice.cost + advice.egress;
  for (const Candidate& each : ranking.candidates) {
    if (advice.egress == Money{} || each.rejectReason != RejectReason::None ||
        each.cost + egressTo(each) >= minimum)
      continue;
    minimum = each.cost + egressTo(each);
    advice.cheaperWithEgress = {each, egressTo(each)};
  }
}

}  // namespace

Advice advise(const api::TrainingJob& job, const Ranking& ranking, const Market& market,
              const Assumptions& assumptions, const AdviceAssumptions& assumed, Time now) {
  Advice advice{.frontier = frontierOf(ranking)};
  const Candidate* choice = ranking.choice();
  const Shape shape =
      choice != nullptr ? Shape{choice->placement.accelerator, choice->placement.chips} : Shape{"", 1};
  if (!job.spec.gpu && !job.spec.tpu) return advice;
  for (const auto& [change, model] : changesTo(job.spec.model, assumed.prunedShare)) {
    const Ranking changed = rank(withModel(job, model, shape), market.offerings, assumptions, now);
    advice.whatIfs.push_back(
        {change, changed.choice() != nullptr ? std::optional(*changed.choice()) : std::nullopt});
  }
  if (choice == nullptr) return advice;

  if (!job.spec.tpu) advice.ported = bestOnTpu(job, *choice, market, assumptions, now);
  if (advice.ported && advice.ported->cost < choice->cost)
    advice.runsToRepay = static_cast<int>(
        std::min(1e9, std::ceil(assumed.portingUsd / (choice->cost - advice.ported->cost).usd())));
  addEgress(advice, ranking, market.offerings, assumed);

  const auto rated = wattsOf(shape.accelerator);
  advice.wattsEach = rated ? *rated : assumed.unratedWatts;
  if (assumed.watts > 0) advice.wattsEach = assumed.watts;
  advice.energyKwh =
      advice.wattsEach * shape.chips * assumed.load * assumed.overhead * inHours(choice->time) / 1000;
  return advice;
}

}  // namespace trimtab::planner
