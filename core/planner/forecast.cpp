#include "core/planner/forecast.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <span>

#include <fmt/core.h>

#include "core/planner/model_size.h"
#include "core/planner/network.h"

namespace trimtab::planner {
namespace {

using api::Measurement;

// A job of unknown length is ranked by the cost of this much of its work at the size it asked for.
constexpr Duration kNominalRuntime = 24h;
// A job of unknown length is expected to run for at least another hour of its nominal day.
constexpr double kMinShareLeft = 1.0 / 24;

constexpr double kNotTraining = 0.01;  // Tensor activity below this says nothing about speed.

// These are standard deviations of the logarithm of the job's speed on all shapes alike. The first is for how
// it compares with tuned runs. The second replaces it when it is not even known how much work a step is.
constexpr double kTuningSpread = 0.2;
constexpr double kWorkSpread = 0.7;
// Published speeds of sparse models stray much further from the prior than those of dense ones.
constexpr double kSparseSpread = 0.45;

// Before any measurement, this share of jobs is taken to be held back by something other than their chips.
constexpr double kCeilingPrior = 0.3;
// The ceiling's logarithm is taken to lie anywhere in a range this wide.
constexpr double kCeilingRange = 1.5;
// A run within this share of the fastest may have met the same ceiling.
constexpr double kAtCeiling = 0.9;
// Two runs that met the same ceiling agree to within this share.
constexpr double kCeilingNoise = 0.04;

// The cautious pace is the fifth percentile, which is this many standard deviations below the mean.
constexpr double kCautiousSpreads = 1.65;
// With no evidence at all, the prior itself may be wrong, so the cautious pace is lowered to this share.
constexpr double kUnmeasuredCaution = 0.7;
// A pace from the user's estimate, or from utilisation alone, is relied on only up to this share.
constexpr double kGuessCaution = 0.9;
// Above this probability of a ceiling, the cautious pace comes from that model alone.
constexpr double kCeilingLikely = 0.8;

// A measured pace is doubted by this share after one sample, and less as samples are averaged.
constexpr double kSampleNoise = 0.05;

// However many samples there are, a pace may still drift a little.
constexpr double kMeasuredCaution = 0.995;

// Each round reweights only the few outcomes, so the pace settles quickly.
constexpr int kBreakEvenRounds = 4;

// A cautious pace above the fastest run keeps only a third of that gain, in logarithms, as a ceiling may lie
// anywhere in it.
constexpr double kUntriedGainDivisor = 3;

// The middles of five equally likely bands of a normal distribution.
constexpr std::array kQuintiles{-1.28, -0.52, 0.0, 0.52, 1.28};

Shape measuredShape(const Measurement& measurement, std::span<const Shape> offered) {
  int nodes = measurement.nodes;
  for (const Shape& each : offered) {
    if (isOf(measurement, each) && (nodes == 0 || each.nodes < nodes)) nodes = each.nodes;
  }
  return {measurement.accelerator, measurement.chips, std::clamp(nodes, 1, std::max(1, measurement.chips))};
}

bool hasSpeed(const Measurement& each) { return each.stepsPerSecond > 0 && each.chips > 0; }
bool hasActivity(const Measurement& each) { return each.compute >= kNotTraining && each.chips > 0; }
double activeThroughput(const Measurement& each) {
  return *each.compute * peakThroughput({each.accelerator, each.chips});
}

struct Outcome {
  double pace;
  double odds;
};

// Returns the pace at which trying a shape breaks even. A better outcome is kept for the rest of the job,
// while a worse one is borne only for the trial, so better outcomes weigh more.
double breakEven(std::span<const Outcome> outcomes, double pace, double restOverTrial) {
  for (int round = 0; round < kBreakEvenRounds; ++round) {
    double sum = 0;
    double weights = 0;
    for (const Outcome& outcome : outcomes) {
      const double weight = outcome.odds * (outcome.pace > pace ? restOverTrial : 1);
      sum += weight * outcome.pace;
      weights += weight;
    }
    pace = sum / weights;
  }
  return pace;
}

}  // namespace

Forecast::Forecast(const api::TrainingJob& job, const Shape& asked, Duration trial,
                   std::span<const Shape> offered)
    : job_(job), trial_(trial) {
  const api::Work& work = job.spec.work;
  const auto perStep = operationsPerStep(job.spec);
  const auto steps = job.steps();
  const bool counted = !work.expectedRuntime && steps && perStep;
  operations_ = counted ? *perStep * static_cast<double>(*steps)
                        : inSeconds(work.expectedRuntime.value_or(kNominalRuntime)) *
                              expectedThroughput(job.spec, asked);
  lengthKnown_ =
      counted || work.expectedRuntime || (steps && std::ranges::any_of(job.status.measurements, hasSpeed));
  gatherEvidence(offered);

  // Tensor activity says how much work a step really is, whatever the spec implied.
  double logOperations = 0;
  int active = 0;
  for (const Evidence& each : evidence_) {
    if (!hasActivity(*each.measurement)) continue;
    logOperations += std::log(activeThroughput(*each.measurement) / each.pace);
    ++active;
  }
  if (active > 0) operations_ = std::exp(logOperations / active);
  if (evidence_.empty() && !counted && !(onCpus_ && asked == onCpus_->shape))
    evidence_.push_back({asked, priorPace(asked)});
  const double spread = isSparse(job.spec.model) ? kSparseSpread : kTuningSpread;
  chipBound_ = belowCeiling_ = GaussianProcess(active > 0 || counted ? spread : kWorkSpread);
  weighModels();
}

// If the step or the total is unknown, paces are relative to the first that was measured.
void Forecast::gatherEvidence(std::span<const Shape> offered) {
  const auto shapeOf = [&](const Measurement& each) { return measuredShape(each, offered); };
  const auto& all = job_.status.measurements;
  for (const Measurement& each : all) {
    if (!hasSpeed(each)) continue;
    const Measurement& first = *std::ranges::find_if(all, hasSpeed);
    const double steps =
        job_.steps() ? static_cast<double>(*job_.steps()) : *first.stepsPerSecond / priorPace(shapeOf(first));
    const Evidence evidence{shapeOf(each), *each.stepsPerSecond / steps, &each};
    if (each.accelerator == api::kCpu) {
      onCpus_ = evidence;
    } else {
      evidence_.push_back(evidence);
    }
  }
  for (const Measurement& each : all) {
    if (hasSpeed(each) || !(hasActivity(each) || each.chipsIdle)) continue;
    const auto like = std::ranges::find_if(
        evidence_, [](const Evidence& other) { return hasActivity(*other.measurement); });
    const double pace = like == evidence_.end() || each.chipsIdle
                            ? priorPace(shapeOf(each))
                            : like->pace * activeThroughput(each) / activeThroughput(*like->measurement);
    evidence_.push_back({shapeOf(each), pace, &each});
  }
}

double Forecast::offset(const Evidence& evidence) const {
  return std::log(evidence.pace / priorPace(evidence.shape));
}

void Forecast::weighModels() {
  for (const Evidence& each : evidence_) fastest_ = std::max(fastest_, each.pace);
  double chipBoundOdds = 1 - kCeilingPrior;
  double ceilingOdds = kCeilingPrior / kCeilingRange;
  for (const Evidence& each : evidence_) {
    chipBoundOdds *= chipBound_.observe(each.shape, offset(each));
    if (each.pace < fastest_ * kAtCeiling) ceilingOdds *= belowCeiling_.observe(each.shape, offset(each));
  }
  int atCeiling = 0;
  for (const Evidence& each : evidence_) {
    if (each.pace < fastest_ * kAtCeiling) continue;
    // The chips must have been able to go faster, and the runs that met the ceiling must agree on it.
    const Gaussian able = belowCeiling_.at(each.shape);
    ceilingOdds *= std::erfc((offset(each) - able.mean) / (able.spread * std::numbers::sqrt2)) / 2;
    const double gap = std::log(each.pace / fastest_) / kCeilingNoise;
    ceilingOdds *=
        std::exp(-gap * gap / 2) / (atCeiling++ > 0 ? kCeilingNoise * std::sqrt(2 * std::numbers::pi) : 1);
  }
  const bool measured = !evidence_.empty() && evidence_.front().measurement != nullptr;
  if (measured && ceilingOdds > 0) ceilingOdds_ = ceilingOdds / (ceilingOdds + chipBoundOdds);
}

Speed Forecast::estimate(const Shape& shape) const {
  const double prior = priorPace(shape);
  const Gaussian free = chipBound_.at(shape);
  const Gaussian capped = belowCeiling_.at(shape);
  const auto freeAt = [&](double spreads) { return prior * std::exp(free.mean + spreads * free.spread); };
  const auto cappedAt = [&](double spreads) {
    return std::min(fastest_, prior * std::exp(capped.mean + spreads * capped.spread));
  };

  Speed speed{
      .pace = freeAt(0), .cautious = freeAt(-kCautiousSpreads), .optimistic = freeAt(kCautiousSpreads)};
  if (evidence_.empty()) {
    speed.cautious *= kUnmeasuredCaution;
    // No trainer passes the chips' peak, which fp8 doubles.
    const double peak = peakThroughput(shape) * (job_.spec.model.precision == api::Precision::Fp8 ? 2 : 1);
    speed.optimistic = std::clamp(peak / operations_, speed.pace, speed.optimistic);
  }
  speed.hopeful = speed.pace;
  if (ceilingOdds_ == 0) return speed;

  speed.pace = std::pow(speed.pace, 1 - ceilingOdds_) * std::pow(cappedAt(0), ceilingOdds_);
  if (ceilingOdds_ > kCeilingLikely) speed.cautious = cappedAt(-kCautiousSpreads);
  // A ceiling may lie anywhere above the fastest run so far.
  if (speed.cautious > fastest_)
    speed.cautious = fastest_ * std::pow(speed.cautious / fastest_, (1 - ceilingOdds_) / kUntriedGainDivisor);
  speed.cautious = std::min(speed.cautious, speed.pace);
  speed.optimistic = std::max(speed.optimistic, cappedAt(kCautiousSpreads));

  std::array<Outcome, 2 * kQuintiles.size()> outcomes{};
  for (std::size_t band = 0; band < kQuintiles.size(); ++band) {
    outcomes.at(2 * band) = {freeAt(kQuintiles.at(band)), 1 - ceilingOdds_};
    outcomes.at(2 * band + 1) = {cappedAt(kQuintiles.at(band)), ceilingOdds_};
  }
  const double restOverTrial = remaining() / speed.pace / std::max(1.0, inSeconds(trial_));
  speed.hopeful =
      restOverTrial > 1 ? std::max(speed.pace, breakEven(outcomes, speed.pace, restOverTrial)) : speed.pace;
  return speed;
}

const Forecast::Evidence* Forecast::evidenceOn(const Shape& shape) const {
  if (onCpus_ && onCpus_->shape == shape) return &*onCpus_;
  auto known = std::ranges::find(evidence_, shape, &Evidence::shape);
  if (known == evidence_.end())
    known = std::ranges::find_if(evidence_, [&](const Evidence& each) {
      return each.measurement != nullptr && isOf(*each.measurement, shape);
    });
  return known != evidence_.end() ? &*known : nullptr;
}

// A job that leaves its chips idle does its work on the host, so it should be as fast wherever it goes.
const Forecast::Evidence* Forecast::hostBoundEvidence() const {
  const auto idle = std::ranges::find_if(evidence_, [](const Evidence& each) {
    return each.measurement != nullptr && each.measurement->chipsIdle;
  });
  return idle != evidence_.end() ? &*idle : nullptr;
}

Speed Forecast::speedOn(const Shape& shape) const {
  const Evidence* known = evidenceOn(shape);
  const Measurement* measurement = known != nullptr ? known->measurement : nullptr;
  const Evidence* hostBound = hostBoundEvidence();
  Speed speed;
  if (measurement == nullptr && hostBound != nullptr) {
    speed = {.pace = hostBound->pace,
             .cautious = hostBound->pace * kUnmeasuredCaution,
             .optimistic = hostBound->pace / kUnmeasuredCaution,
             .hopeful = hostBound->pace};
  } else if (known == nullptr) {
    speed = estimate(shape);
  } else {
    const bool gauged = measurement != nullptr && hasSpeed(*measurement) && job_.steps();
    const double caution =
        gauged ? kMeasuredCaution - kSampleNoise / std::sqrt(std::max(1, measurement->samples))
               : kGuessCaution;
    speed = {.pace = known->pace,
             .cautious = known->pace * caution,
             .optimistic = known->pace / caution,
             .hopeful = known->pace,
             .tried = measurement != nullptr};
    if (gauged) speed.source = api::SpeedSource::Measured;
  }
  if (speed.source != api::SpeedSource::Measured && lengthKnown_) speed.source = api::SpeedSource::Estimated;
  if (job_.steps() && lengthKnown_) speed.stepsPerSecond = speed.pace * static_cast<double>(*job_.steps());
  if (measurement != nullptr && hasSpeed(*measurement)) speed.stepsPerSecond = measurement->stepsPerSecond;
  return speed;
}

double Forecast::remaining() const {
  const api::Progress& progress = job_.status.progress;
  if (job_.steps() && progress.step) return std::max(0.0, 1 - progress.done);
  // A job that has overrun its estimate is expected to run as long again as the overrun. One of unknown
  // length is expected to run as long again as it has run.
  if (lengthKnown_) return std::abs(1 - progress.done);
  return progress.done > 0 ? std::max(kMinShareLeft, progress.done) : 1;
}

std::string Forecast::diagnose(const Shape& shape) const {
  // A run this far below the prior, in logarithms, is about a fifth slower, which noise does not explain.
  constexpr double kClearlyBelow = -0.2;
  const Evidence* here = evidenceOn(shape);
  if (here == nullptr || here->measurement == nullptr || shape.accelerator == api::kCpu) return "";
  if (here->measurement->chipsIdle) return "the job leaves its chips idle";
  const auto activity = [&compute = here->measurement->compute] {
    return compute ? fmt::format(" ({:.0f}% tensor activity)", *compute * 100) : "";
  };
  if (ceilingOdds_ > 0.5 && here->pace >= fastest_ * kAtCeiling && offset(*here) < kClearlyBelow) {
    return fmt::format("the chips are under-used{}, probably waiting for input", activity());
  }
  for (const Evidence& other : evidence_) {
    if (other.shape.accelerator == shape.accelerator && other.shape.chips < shape.chips &&
        offset(*here) - offset(other) < kClearlyBelow / 2) {
      return fmt::format("the job scales poorly beyond {} chips{}", other.shape.chips, activity());
    }
  }
  if (std::log1p(-shareLostToNetwork(job_.spec, shape)) < kClearlyBelow)
    return fmt::format("the chips probably wait for the {} between them{}",
                       linkOf(job_.spec, shape) == Link::Tcp ? "plain TCP network" : "link", activity());
  if (offset(*here) >= kClearlyBelow) return "";
  return fmt::format("the code looks untuned for {}{}",
                     api::familyOf(shape.accelerator) == api::Family::Tpu ? "TPUs" : "GPUs", activity());
}

}  // namespace trimtab::planner
