#include "core/planner/advice.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/planner/model_size.h"
#include "core/planner/network.h"
#include "core/planner/stock.h"
#include "core/planner/warnings.h"

namespace trimtab::planner {
namespace {

bool isOpen(const Candidate& each) { return each.priced && each.rejectReason <= RejectReason::NotWorthIt; }

std::vector<Candidate> frontierOf(const Ranking& ranking) {
  // A dearer placement is listed only if it cuts the time to this share of the one before.
  constexpr double kNoticeablyFaster = 0.9;
  std::vector<Candidate> all;
  std::ranges::copy_if(ranking.candidates, std::back_inserter(all), [](const Candidate& each) {
    return each.priced && each.rejectReason < RejectReason::TooSlow;
  });
  std::ranges::stable_sort(all, {}, [](const Candidate& each) { return std::pair(each.cost, each.time); });
  std::vector<Candidate> frontier;
  for (const Candidate& each : all) {
    if (frontier.empty() || inSeconds(each.time) < kNoticeablyFaster * inSeconds(frontier.back().time))
      frontier.push_back(each);
  }
  return frontier;
}

// Returns the time of a step, in units that compare two forms of one model.
double relativeEffort(const api::JobSpec& spec, const Shape& shape) {
  const api::Model& model = spec.model;
  return model.activeParameters.value_or(model.parameters.value_or(1)) *
         operationsPerParameterAndToken(model) / expectedThroughput(spec, shape);
}

// A runtime that was given or measured is for the job as it is, so it is scaled as the prior would be.
api::TrainingJob withSpec(const api::TrainingJob& job, api::JobSpec changed, const Shape& shape) {
  api::TrainingJob variant = job;
  variant.spec = std::move(changed);
  const auto slowdownOn = [&](const Shape& measured) {
    return relativeEffort(variant.spec, measured) / relativeEffort(job.spec, measured);
  };
  if (auto& runtime = variant.spec.work.expectedRuntime)
    runtime = fromSeconds(inSeconds(*runtime) * slowdownOn(shape));
  for (api::Measurement& each : variant.status.measurements) {
    if (each.stepsPerSecond && each.chips > 0)
      *each.stepsPerSecond /=
          slowdownOn({each.accelerator, each.chips, std::clamp(each.nodes, 1, each.chips)});
  }
  if (const api::Model& model = variant.spec.model; model.memoryBytes && model.parameters) {
    const auto estimate = [&](api::JobSpec each) {
      each.model.memoryBytes.reset();
      return expectedMemory(each, shape.chips).likely;
    };
    *variant.spec.model.memoryBytes *= estimate(variant.spec) / estimate(job.spec);
  }
  return variant;
}

std::vector<std::pair<std::string, api::JobSpec>> changesTo(const api::JobSpec& spec, double prunedShare) {
  std::vector<std::pair<std::string, api::JobSpec>> changes;
  const auto add = [&](std::string name) -> api::JobSpec& {
    return changes.emplace_back(std::move(name), spec).second;
  };
  const api::Model& model = spec.model;
  if (model.precision == api::Precision::Fp32) add("bf16").model.precision = api::Precision::Bf16;
  // The rest are methods for transformers, and a count of operations that the user gave would no longer hold.
  if (!isTransformer(spec) || spec.work.flopsPerStep) return changes;
  if (model.precision != api::Precision::Fp8) add("fp8").model.precision = api::Precision::Fp8;
  if (model.method == api::Method::Full) add("LoRA").model.method = api::Method::Lora;
  if (model.method != api::Method::Qlora && spec.gpu) {
    api::JobSpec& quantized = add("QLoRA");
    quantized.model.method = api::Method::Qlora;
    quantized.tpu.reset();
  }
  if (model.parameters) {
    api::Model& pruned = add(fmt::format("{:.0f}% pruned", prunedShare * 100)).model;
    *pruned.parameters *= 1 - prunedShare;
    if (pruned.activeParameters) *pruned.activeParameters *= 1 - prunedShare;
  }
  return changes;
}

api::JobSpec withAnySize(api::JobSpec spec) {
  constexpr int kLargestSuggested = 1024;
  for (auto* request : {&spec.gpu, &spec.tpu}) {
    if (!*request || (*request)->minChips || (*request)->maxChips || !(*request)->topology.empty()) continue;
    (*request)->minChips = 1;
    (*request)->maxChips = std::max(kLargestSuggested, (*request)->chips.value_or(1));
  }
  return spec;
}

// Returns the variant's choice if it fits or meets the deadline where the job does not, or is clearly better.
std::optional<Candidate> ifBetter(const api::TrainingJob& variant, const Ranking& ranking,
                                  const Market& market, const Assumptions& assumptions, Time now) {
  const Ranking changed = rank(variant, market.offerings, assumptions, now);
  const Candidate* before = ranking.choice();
  const Candidate* after = changed.choice();
  if (after == nullptr || (changed.deadlineAtRisk && !ranking.deadlineAtRisk && before != nullptr))
    return std::nullopt;
  const bool better = before == nullptr || changed.deadlineAtRisk != ranking.deadlineAtRisk ||
                      after->score < before->score * (1 - assumptions.margin);
  return better ? std::optional(*after) : std::nullopt;
}

// A change that leaves a TPU the best choice still matters if it improves the GPUs that the TPU is compared
// with.
std::optional<Candidate> ifBetterAnywhere(api::TrainingJob job, api::TrainingJob variant,
                                          const Ranking& ranking, const Market& market,
                                          const Assumptions& assumptions, Time now) {
  if (auto better = ifBetter(variant, ranking, market, assumptions, now);
      better || !job.spec.gpu || !job.spec.tpu)
    return better;
  job.spec.tpu.reset();
  variant.spec.tpu.reset();
  return ifBetter(variant, rank(job, market.offerings, assumptions, now), market, assumptions, now);
}

const Pool& poolOf(const Candidate& candidate, std::span<const Offering> offerings) {
  return *std::ranges::find(offerings, candidate.placement.pool, [](const Offering& each) {
            return each.pool->name;
          })->pool;
}

void addPort(Advice& advice, const api::TrainingJob& job, const Candidate& choice, const Market& market,
             const Assumptions& assumptions, Time now) {
  api::TrainingJob ported = job;
  ported.spec.framework = api::Framework::Jax;
  ported.spec.tpu = api::ChipRequest{
      .chips = choice.placement.chips, .minChips = 1, .maxChips = 8 * choice.placement.chips};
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
  if (best == ranking.candidates.end()) return;
  advice.ported = *best;
  advice.portedPriceIsDoubtful = !priceWarning(poolOf(*best, offerings)).empty();
}

// A long interval may be the very reason why the choice is not on spot.
void addInterval(Advice& advice, const api::TrainingJob& job, const Ranking& ranking,
                 const Assumptions& assumptions) {
  const Candidate& choice = *ranking.choice();
  const Candidate* spot = choice.spot() ? &choice : nullptr;
  for (const Candidate& each : ranking.candidates) {
    if (!choice.spot() && each.spot() && each.priced && each.rejectReason <= RejectReason::TooSlow &&
        (each.rejectReason != RejectReason::TooSlow ||
         inSeconds(each.time) * each.efficiency <= inSeconds(choice.time)) &&
        (spot == nullptr || each.cost * each.efficiency < spot->cost * spot->efficiency))
      spot = &each;
  }
  auto better = spot != nullptr ? betterInterval(job, *spot, assumptions) : std::nullopt;
  if (!better) return;
  better->saving = better->saving - (spot->cost - choice.cost);
  if (spot != &choice && better->saving < choice.cost * assumptions.margin) return;
  advice.interval = better;
  advice.intervalOn = *spot;
}

void addEgress(Advice& advice, const Ranking& ranking, std::span<const Offering> offerings,
               const Egress& prices, const AdviceAssumptions& assumed) {
  const auto likelyRegion = [](const Pool& pool) {
    const Machine* machine = findMachine(pool.spec.machineType);
    return regionOf(pool).empty() && machine != nullptr ? usualRegion(*machine) : regionOf(pool);
  };
  const Candidate& choice = *ranking.choice();
  const std::string home =
      assumed.dataRegion.empty() ? likelyRegion(poolOf(choice, offerings)) : assumed.dataRegion;
  const auto egressTo = [&](const Candidate& candidate) {
    const Pool& pool = poolOf(candidate, offerings);
    if (likelyRegion(pool) == home) return Money{};
    return Money::fromUsd(assumed.dataGiB * (findMachine(pool.spec.machineType) != nullptr
                                                 ? prices.withinContinent
                                                 : prices.otherCloud));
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

std::vector<const Candidate*> bestOnEachChip(const Ranking& ranking) {
  const auto isLate = [](const Candidate* each) { return each->rejectReason == RejectReason::TooSlow; };
  std::vector<const Candidate*> best;
  for (const Candidate& each : ranking.candidates) {
    const auto sameChip = [&](const Candidate* other) {
      return other->placement.accelerator == each.placement.accelerator;
    };
    if (each.relevance != Relevance::Chosen) continue;
    const auto known = std::ranges::find_if(best, sameChip);
    if (known == best.end()) {
      best.push_back(&each);
    } else if (isLate(*known) && isLate(&each) && each.time < (*known)->time) {
      *known = &each;
    }
  }
  const auto late = std::ranges::find_if(best, isLate);
  std::ranges::sort(late, std::find_if_not(late, best.end(), isLate), {}, &Candidate::time);
  return best;
}

Advice advise(const api::TrainingJob& job, const Ranking& ranking, const Market& market,
              const Assumptions& assumptions, const AdviceAssumptions& assumed, Time now) {
  Advice advice{.frontier = frontierOf(ranking)};
  const Candidate* choice = ranking.choice();
  const Shape shape = choice != nullptr ? shapeOf(choice->placement) : Shape{"", 1};
  if (!job.spec.gpu && !job.spec.tpu) return advice;
  // Every figure of the advice would be a guess.
  if (choice != nullptr && choice->speed.source == api::SpeedSource::Unknown) return {};
  const auto variant = [&](api::JobSpec spec) { return withSpec(job, std::move(spec), ranking.asked); };
  advice.withRange = ifBetterAnywhere(job, variant(withAnySize(job.spec)), ranking, market, assumptions, now);
  advice.withGpuDirect =
      ifBetterAnywhere(job, variant(api::withGpuDirect(job.spec)), ranking, market, assumptions, now);
  if (const auto& best = advice.withGpuDirect;
      best && gkeLacksGpuDirect(best->placement.accelerator) && poolOf(*best, market.offerings).isGke())
    advice.withGpuDirect.reset();
  for (const auto& [change, spec] : changesTo(job.spec, assumed.prunedShare)) {
    const Ranking changed = rank(variant(spec), market.offerings, assumptions, now);
    advice.whatIfs.push_back(
        {change, changed.choice() != nullptr ? std::optional(*changed.choice()) : std::nullopt});
  }
  if (choice == nullptr) return advice;

  addInterval(advice, job, ranking, assumptions);
  // The usual libraries for QLoRA need CUDA.
  if (!job.spec.tpu && job.spec.model.method != api::Method::Qlora)
    addPort(advice, job, *choice, market, assumptions, now);
  if (advice.ported && advice.ported->cost < choice->cost)
    advice.runsToRepay = static_cast<int>(
        std::min(1e9, std::ceil(assumed.portingUsd / (choice->cost - advice.ported->cost).usd())));
  addEgress(advice, ranking, market.offerings, assumptions.egress, assumed);

  const auto rated = wattsOf(shape.accelerator);
  advice.wattsEach = rated ? *rated : assumed.unratedWatts;
  if (assumed.watts > 0) advice.wattsEach = assumed.watts;
  advice.energyKwh =
      advice.wattsEach * shape.chips * assumed.load * assumed.overhead * inHours(choice->time) / 1000;
  return advice;
}

}  // namespace trimtab::planner
