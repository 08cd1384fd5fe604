#include "core/planner/checkpoint_interval.h"

#include <array>

#include <fmt/core.h>

namespace trimtab::planner {
namespace {

constexpr double kMinSavingUsd = 25;
constexpr double kMinSavingShare = 0.03;
constexpr auto kRoundIntervals =
    std::to_array<Duration>({1min, 2min, 5min, 10min, 15min, 20min, 30min, 45min, 1h, 2h});

}  // namespace

std::optional<BetterInterval> betterInterval(const api::TrainingJob& job, const Candidate& candidate,
                                             const Assumptions& assumptions, bool given) {
  const auto& checkpoint = job.spec.checkpoint;
  if (!checkpoint || !candidate.spot() || candidate.speed.source == api::SpeedSource::Unknown)
    return std::nullopt;
  const double restart = inSeconds(candidate.boot + startupOf(job, assumptions));
  const auto useful = [&](Duration interval) {
    const double cycle = inSeconds(interval + checkpoint->saveTime);
    return spotEfficiency(candidate.lifetime, restart, cycle,
                          std::max(2 * cycle, inSeconds(candidate.time))) *
           inSeconds(interval) / cycle;
  };
  const Duration best = std::ranges::max(kRoundIntervals, {}, useful);
  const double share = 1 - useful(checkpoint->interval) / useful(best);
  const double leniency = given ? 2 : 1;
  if (share * leniency < kMinSavingShare || candidate.cost.usd() * share * leniency < kMinSavingUsd)
    return std::nullopt;
  return BetterInterval{best, candidate.cost * share};
}

std::string describe(const BetterInterval& better, const api::TrainingJob& job, const Candidate& candidate) {
  const api::Checkpoint& checkpoint = *job.spec.checkpoint;
  const std::string why = better.interval < checkpoint.interval
                              ? fmt::format("the job is preempted about every {}",
                                            formatDuration(fromSeconds(candidate.lifetime.mean)))
                              : fmt::format("each save pauses training for spec.checkpoint.saveTime ({})",
                                            formatDuration(checkpoint.saveTime));
  return fmt::format("Saving a checkpoint every {} instead of every {} would save about {}, if {}",
                     formatDuration(better.interval), formatDuration(checkpoint.interval),
                     formatMoney(better.saving), why);
}

}  // namespace trimtab::planner
