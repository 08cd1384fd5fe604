#include "core/accounting/job_account.h"

#include <algorithm>

#include "base/text.h"
#include "core/planner/stock.h"
#include "core/state/grace_period.h"

namespace trimtab::core {
namespace {

constexpr std::size_t kMaxModelBytes = 100;

// A job whose length is unknown has no baseline, and so saves nothing.
Money baselineOf(const api::JobStatus& status, Money spent) {
  return status.cost.baseline ? *status.cost.baseline * std::min(1.0, status.progress.done) : spent;
}

void addShares(std::vector<api::Share>& shares, const api::TrainingJob& job, const api::Placement& placement,
               HourlyRate rate, const Labels& labels, const Snapshot& snapshot) {
  for (const std::string& name : placement.pools()) {
    const PoolSnapshot* pool = snapshot.pool(name);
    shares.push_back({{.ns = job.meta.ns,
                       .model = shorten(job.spec.model.name, kMaxModelBytes),
                       .pool = name,
                       .accelerator = placement.accelerator,
                       .capacity = api::nameOf(placement.capacity),
                       .region = pool != nullptr ? planner::regionOf(pool->pool()) : "",
                       .labels = labels,
                       .cluster = placement.cluster},
                      rate * (1.0 / placement.slices()),
                      placement.hourly * (1.0 / std::max(1, placement.heldChips()))});
  }
}

// Whatever the job pays beyond its live attempt is for the nodes of its reservation.
std::vector<api::Share> sharesOf(const api::TrainingJob& job, const Labels& labels,
                                 const Snapshot& snapshot) {
  const api::JobStatus& status = job.status;
  const HourlyRate rate = status.cost.meter.rate;
  const api::Attempt* live = status.live();
  const HourlyRate own =
      live == nullptr ? HourlyRate{} : (status.reservation ? std::min(rate, live->placement.hourly) : rate);
  std::vector<api::Share> shares;
  if (live != nullptr) addShares(shares, job, live->placement, own, labels, snapshot);
  if (status.reservation) addShares(shares, job, status.reservation->placement, rate - own, labels, snapshot);
  if (shares.empty() && !status.attempts.empty())
    addShares(shares, job, status.attempts.back().placement, rate, labels, snapshot);
  return shares;
}

BudgetLoad loadOf(const api::TrainingJob& job, const planner::Assumptions& assumed) {
  const api::JobStatus& status = job.status;
  const api::Attempt* live = status.live();
  BudgetLoad load{.rate = status.cost.meter.rate};
  if (live != nullptr && !live->end) load.promised = live->placement.hourly;
  for (const auto* next : {&status.reservation, &status.capacityRequest}) {
    if (*next) load.promised = std::max(load.promised, (*next)->placement.hourly);
  }
  if (load.promised > HourlyRate{} && status.cost.projected)
    load.remaining = std::max(Money{}, *status.cost.projected - status.cost.meter.settled);
  if (live != nullptr) load.setAside = load.stopping = load.rate * timeToStop(job.spec, *live);
  if (const auto& next = status.reservation; next && live == nullptr && job.spec.checkpoint)
    load.starting =
        next->placement.hourly * shortestAttempt(job.spec, next->placement, planner::startupOf(job, assumed));
  // A job with no checkpoint is not stopped, since all that it had spent would be wasted.
  if (!job.spec.checkpoint) load.setAside = std::max(load.setAside, load.remaining);
  return load;
}

}  // namespace

void BudgetLoad::add(const BudgetLoad& other, int sign) {
  rate.micros += sign * other.rate.micros;
  promised.micros += sign * other.promised.micros;
  setAside.micros += sign * other.setAside.micros;
  stopping.micros += sign * other.stopping.micros;
  starting.micros += sign * other.starting.micros;
  remaining.micros += sign * other.remaining.micros;
}

Money spentBy(const api::TrainingJob& job, Time time) {
  const Meter& meter = job.status.cost.meter;
  if (time >= meter.since) return meter.at(time);
  if (time < job.meta.created) return {};
  Money spent = meter.settled;
  for (const api::Attempt& attempt : job.status.attempts) {
    const Time end = attempt.endTime.value_or(meter.since);
    if (end <= time) continue;
    const double share =
        time <= attempt.startTime ? 1 : inSeconds(end - time) / inSeconds(end - attempt.startTime);
    spent = spent - attempt.cost * share;
  }
  return std::max(spent, Money{});
}

bool needsAccount(const api::JobStatus& status) {
  return status.live() != nullptr || status.reservation || status.capacityRequest ||
         status.cost.meter.rate > HourlyRate{};
}

JobAccount::JobAccount(api::JobCursor cursor, Time at) : cursor_(std::move(cursor)), at_(at) {
  for (const api::Share& share : cursor_.shares) load_.rate += share.rate;
}

JobAccount::JobAccount(const api::TrainingJob& job, Time at) : at_(at) {
  const Money total = job.status.cost.meter.at(at);
  cursor_.cost = spentBy(job, at);
  cursor_.baseline = baselineOf(job.status, total) * (total > Money{} ? cursor_.cost.usd() / total.usd() : 1);
}

// A job that has no rate just now is charged where it is about to run, or last ran.
void JobAccount::charge(Journal& journal, Money cost, Money baseline, Time to) {
  for (const api::Share& share : cursor_.shares) {
    const double part = load_.rate > HourlyRate{} ? share.rate.usd() / load_.rate.usd()
                                                  : 1.0 / static_cast<double>(cursor_.shares.size());
    const double chipHours = share.chipRate > HourlyRate{} ? cost.usd() / share.chipRate.usd() : 0;
    journal.charge(share.key, api::Amounts{cost, baseline, chipHours} * part, at_, to);
  }
  cursor_.cost += cost;
  cursor_.baseline += baseline;
  at_ = std::max(at_, to);
}

bool JobAccount::follow(const api::TrainingJob& job, const Labels& labels, const Snapshot& snapshot,
                        const planner::Assumptions& assumed, Journal& journal, Time now) {
  const Meter& meter = job.status.cost.meter;
  std::vector<api::Share> shares = sharesOf(job, labels, snapshot);
  const bool changed = shares != cursor_.shares;
  if (load_.rate == HourlyRate{} && !shares.empty()) cursor_.shares = shares;
  const Time to = std::clamp(meter.since, std::min(at_, now), now);
  charge(journal, meter.at(to) - cursor_.cost, baselineOf(job.status, meter.at(to)) - cursor_.baseline, to);
  cursor_.shares = std::move(shares);
  load_ = loadOf(job, assumed);
  hasBaseline_ = job.status.cost.baseline.has_value();
  return changed;
}

void JobAccount::advance(Journal& journal, Time to) {
  const Money cost = load_.rate * (std::max(to, at_) - at_);
  charge(journal, cost, hasBaseline_ ? Money{} : cost, to);
}

void JobAccount::close(Journal& journal, Time end) {
  advance(journal, end);
  load_ = {};
}

}  // namespace trimtab::core
