#include "core/planner/deadline.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <fmt/core.h>

#include "core/planner/deadline_risk.h"
#include "core/planner/moves.h"
#include "core/planner/stock.h"
#include "core/planner/work_price.h"

namespace trimtab::planner {
namespace {

constexpr double kForEver = std::numeric_limits<double>::infinity();
// This is the lifetime of nodes that are not preempted.
constexpr Spell kEndless{1e12};

// A placement may make a miss this much more likely than the safest one does.
constexpr double kRiskTolerance = 0.1;
// A job is expected to use this share of the time in which spot is in stock, because it learns of stock late,
// and loses time on each move.
constexpr double kUsableStock = 0.7;
// A pool that other jobs fill is taken to have room for this share of the time.
constexpr double kBusyAvailability = 0.25;
// The price of work counts on a speed that lies this far from the expected one towards the cautious one.
constexpr double kCaution = 0.25;
// A job stops waiting for Google's queue when its slack is down to this share of the time that is left.
constexpr double kQueueReserve = 0.25;
// A change shows fully in a sample one measurement window later, and half a window more is left for acting on
// it.
constexpr double kWindowsInHand = 1.5;

double usdPerSecond(const Candidate& candidate) { return candidate.bill.usd() / 3600; }

// A paused pool may never open again, so nothing waits for it.
bool mayCome(const Candidate& each) {
  return isTemporary(each.rejectReason) && each.rejectReason != RejectReason::Paused;
}

// Times are in seconds, and a gain is in dollars per second.
class Steering {
 public:
  Steering(Ranking& ranking, const api::TrainingJob& job, const Assumptions& assumptions, Time now)
      : ranking_(ranking),
        job_(job),
        current_(ranking.staying ? &*ranking.staying : nullptr),
        now_(now),
        left_(inSeconds(*job.deadline() - now)),
        startup_(inSeconds(startupOf(job, assumptions))),
        save_(job.spec.checkpoint && ranking.staying ? inSeconds(job.spec.checkpoint->saveTime) : 0),
        profile_(inSeconds(assumptions.profile)),
        pad_(kWindowsInHand * profile_),
        margin_(assumptions.margin / 2),
        risk_(ranking, startup_) {
    for (Candidate& each : ranking.candidates) {
      if (each.rejectReason == RejectReason::None) open_.push_back(&each);
      if (mayCome(each)) coming_.push_back(&each);
    }
    if (current_ != nullptr && current_->rejectReason == RejectReason::None) open_.push_back(current_);
  }

  void steer() {
    if (open_.empty()) return;
    if (std::ranges::none_of(open_, [&](const Candidate* each) { return makesIt(*each); })) return hurry();
    if (job_.spec.goal.optimize == api::Optimize::Time) return;
    keepToTheDeadline();
    if (!isMovable(job_)) return;
    setPrices();
    scoreVisits();
  }

 private:
  bool makesIt(const Candidate& candidate) const {
    return inSeconds(candidate.time) + (&candidate == current_ ? 0 : save_) <= left_;
  }

  // A job cannot leave a placement before it has been measured there and has saved, or has been preempted.
  double riskOf(const Candidate& candidate) const {
    const double unsaved = candidate.spot() ? inSeconds(job_.spec.checkpoint->interval) : 0;
    const double delay = inSeconds(candidate.delay - candidate.wait);
    if (&candidate == current_) return risk_.on(candidate, left_, delay, unsaved + 2 * save_ + pad_ / 2);
    const double trial = candidate.speed.tried || job_.status.attempts.empty() ? 0 : 2 * profile_;
    return risk_.on(candidate, left_, delay + save_ + pad_ / 4, unsaved + 2 * save_ + pad_ + trial);
  }

  void tooSlow(Candidate& candidate) const {
    candidate.rejectReason = RejectReason::TooSlow;
    candidate.rejected =
        makesIt(candidate) ? "too little time is left to rely on it for spec.goal.deadline"
                           : fmt::format("it needs {}, and spec.goal.deadline leaves {}",
                                         formatDuration(candidate.time), formatDuration(fromSeconds(left_)));
  }

  void hurry() {
    ranking_.deadlineAtRisk = true;
    for (Candidate* each : open_)
      each->score = std::max(inHours(each->time), ranking_.remaining / each->speed.pace / 3600);
    const Candidate* fastest = std::ranges::min(open_, {}, &Candidate::time);
    if (current_ != nullptr && inSeconds(fastest->time) + save_ < inSeconds(current_->time) * (1 - margin_))
      tooSlow(*current_);
  }

  // Only a job that is under way, and can move again, may use a placement that would not finish in time by
  // itself.
  void keepToTheDeadline() {
    const bool movable = isMovable(job_);
    std::vector<std::pair<double, Candidate*>> risks;
    for (Candidate* each : open_) {
      if (!each->spot())
        slack_ = std::max(slack_, left_ - inSeconds(each->boot + each->backlog) - startup_ -
                                      ranking_.remaining / each->speed.cautious - save_);
      const bool mayUse = makesIt(*each) || (movable && !job_.status.attempts.empty());
      risks.emplace_back(mayUse ? (movable ? riskOf(*each) : 0) : kForEver, each);
    }
    ranking_.slack = fromSeconds(slack_);
    const double bearable = std::ranges::min(risks).first + kRiskTolerance;
    for (const auto& [risk, each] : risks) {
      if (risk > bearable) tooSlow(*each);
    }
    for (Candidate& each : ranking_.candidates) {
      if (each.rejectReason == RejectReason::NotWorthIt &&
          (!makesIt(each) || (movable && riskOf(each) > bearable)))
        tooSlow(each);
    }
  }

  // Returns the share of the time to come in which the job could use this placement.
  double availabilityOf(const Candidate& each) const {
    if (mayCome(each) && !isSoldOut(each)) return std::min(each.availability, kBusyAvailability);
    if (each.spot()) return each.availability * kUsableStock;
    // Other nodes are kept once they have come, so only the wait for them is lost.
    return 1 - (1 - each.availability) * stockoutOf(each).meanWithin(left_) / left_;
  }

  void setPrices() {
    std::vector<Supply> supplies;
    const SharedText* pool = nullptr;
    for (const Candidate& each : ranking_.candidates) {
      if (isTemporary(each.rejectReason) ? !mayCome(each) : !isAttainable(each.rejectReason)) continue;
      const int number = supplies.empty() ? 0 : supplies.back().pool + (*pool != each.placement.pool ? 1 : 0);
      pool = &each.placement.pool;
      supplies.push_back({number, std::lerp(each.speed.pace, each.speed.cautious, kCaution) * each.efficiency,
                          usdPerSecond(each), availabilityOf(each)});
    }
    price_ = priceOfWork(supplies, ranking_.remaining / std::max(1.0, left_ - startup_ - pad_));
    idleRisk_ = risk_.withoutNodes(left_ - save_ - pad_);
    // A miss is taken to cost as much as the whole job, and nodes that are given up may not come back.
    if (current_ != nullptr && current_->steady() && makesIt(*current_))
      costOfMiss_ = current_->placement.hourly.usd() / 3600 / current_->speed.pace;
  }

  double gain(const Candidate& candidate) const {
    return price_ * candidate.speed.pace * candidate.efficiency - usdPerSecond(candidate);
  }

  // Returns how long the job has been without this pool.
  double timeWithout(const Candidate& candidate) const {
    Time since = job_.meta.created;
    for (const api::Attempt& attempt : job_.status.attempts) {
      if (attempt.placement.pool == candidate.placement.pool) since = attempt.endTime.value_or(now_);
    }
    return std::max(0.0, inSeconds(now_ - since));
  }

  // Returns the time until a pool that gains more than this has nodes again.
  Spell interlude(double ownGain) const {
    double rate = 1 / kEndless.mean;
    for (const Candidate* each : coming_) {
      if (gain(*each) > ownGain + margin_ * usdPerSecond(*each))
        rate += 1 / std::max(pad_, stockoutOf(*each).after(timeWithout(*each)).mean);
    }
    return {1 / rate};
  }

  // Returns the mean gain of a visit to `next`. It lasts until the job finishes, a better pool has nodes, or
  // the job is preempted.
  double gainOfVisit(const Candidate& next) const {
    // Preemptions cut many trials short, so a trial gets only half of its usual bonus.
    const double pace = std::midpoint(next.speed.pace, next.speed.hopeful);
    const double start = inSeconds(next.delay - next.wait);
    const double end =
        start + std::max(1.0, std::min({ranking_.remaining / pace, left_, interlude(gain(next)).mean}));
    const Spell life = next.spot() ? next.lifetime : kEndless;
    const double paid = life.meanWithin(end);
    const double unsaved = (life.outlasts(start) - life.outlasts(end)) *
                           std::min(inSeconds(job_.spec.checkpoint->interval), end - start) / 2;
    double usd = price_ * pace * (paid - life.meanWithin(start) - unsaved) - usdPerSecond(next) * paid;
    if (ranking_.paced) usd -= next.transfer.usd();
    if (current_ == nullptr) return usd / paid;

    // The job trains on while the new nodes boot, then saves, and comes back if it loses them.
    const double boot = start - startup_;
    const double progress = price_ * current_->speed.pace;
    const double returns = (life.outlasts(boot) - life.outlasts(end)) *
                           (current_->spot() ? current_->lifetime.outlasts(paid) : 1);
    usd += gain(*current_) * life.meanWithin(boot) -
           life.outlasts(boot) * ((usdPerSecond(next) + progress) * save_ + current_->transfer.usd());
    usd -= returns * (usdPerSecond(*current_) * inSeconds(current_->boot) + progress * startup_);
    if (costOfMiss_ > 0)
      usd -= costOfMiss_ *
             (next.spot() || !makesIt(next) ? idleRisk_ : std::max(0.0, riskOf(next) - riskOf(*current_)));
    return usd / paid;
  }

  // Whether stopping until a better pool has nodes would save more than the restart costs.
  bool pauseRepaysItself() const {
    const double bill = usdPerSecond(*current_);
    const double pause = std::min({interlude(0).meanWithin(slack_), slack_ / 2, inSeconds(current_->time)});
    return -(gain(*current_) + 2 * margin_ * bill) * pause >
           bill * (save_ + inSeconds(current_->boot) + startup_) + costOfMiss_ * idleRisk_ +
               2 * current_->transfer.usd();
  }

  // Nodes that have come out of the cloud's queue are being paid for, while no other pool is sure to deliver.
  bool isDelivered(const Candidate& each) const {
    const auto& request = job_.status.capacityRequest;
    return current_ == nullptr && request && request->placement.sameAs(each.placement) &&
           inSeconds(each.delay) <= startup_;
  }

  // The cloud's queue gives no answer, and the free nodes of a Fixed pool may go to another job meanwhile. A
  // running job asks for more slack than a waiting one, so that it does not stop again soon after it has
  // started.
  bool mayAwait(const Candidate& each) const {
    if (each.placement.capacity != api::Capacity::FlexStart && each.rejectReason != RejectReason::AwaitsCloud)
      return mayCome(each);
    return mayCome(each) && slack_ > left_ * (current_ != nullptr ? 2 : 1) * kQueueReserve &&
           std::ranges::any_of(open_,
                               [](const Candidate* other) { return other->steady() && other->elastic; });
  }

  void scoreVisits() {
    // A first start goes to the cheapest that makes it, as "trimtab plan" shows.
    ranking_.paced = !job_.status.attempts.empty();
    const double currentGain = current_ != nullptr ? gain(*current_) : 0;
    if (current_ != nullptr) current_->score = -currentGain;
    bool worthRunning = idleRisk_ > kRiskTolerance || (current_ != nullptr && !pauseRepaysItself());
    for (Candidate* each : open_) {
      if (each == current_ || each->rejectReason != RejectReason::None) continue;
      const double rate = gainOfVisit(*each);
      const double margin = margin_ * usdPerSecond(*each);
      const bool slowerAndNoCheaper = current_ != nullptr && each->speed.hopeful <= current_->speed.pace &&
                                      each->cost * (each->speed.pace / each->speed.hopeful) >= current_->cost;
      each->worthMoving = rate - currentGain > margin && !slowerAndNoCheaper;
      worthRunning = worthRunning || rate + (current_ != nullptr ? 0 : margin) > 0;
      if (ranking_.paced) each->score = -rate;
      if (!isDelivered(*each)) continue;
      each->score = -kForEver;
      worthRunning = true;
    }
    if (worthRunning) return;
    const Candidate* awaited = nullptr;
    for (const Candidate& each : ranking_.candidates) {
      if (mayAwait(each) && (awaited == nullptr || gain(each) > gain(*awaited))) awaited = &each;
    }
    if (awaited != nullptr && gain(*awaited) + margin_ * usdPerSecond(*awaited) > 0)
      ranking_.waitFor = awaited->placement.pool;
  }

  Ranking& ranking_;
  const api::TrainingJob& job_;
  Candidate* current_;
  Time now_;
  double left_;
  double startup_;
  double save_;
  double profile_;
  double pad_;     // This much time is kept in hand, because samples lag and decisions are some time apart.
  double margin_;  // A change must gain this share of a placement's bill, so that noise does not cause one.
  DeadlineRisk risk_;
  std::vector<Candidate*> open_;          // This includes the live attempt's placement.
  std::vector<const Candidate*> coming_;  // These may open later.
  double slack_ = 0;
  double price_ = 0;       // This is what a whole job's work is worth, in dollars.
  double idleRisk_ = 0;    // This is the probability of a miss if the job held no nodes.
  double costOfMiss_ = 0;  // It is zero unless the job holds nodes that would finish in time.
};

}  // namespace

void steerByDeadline(Ranking& ranking, const api::TrainingJob& job, const Assumptions& assumptions,
                     Time now) {
  const auto deadline = job.deadline();
  const auto unknown = [](const Candidate& each) { return each.speed.source == api::SpeedSource::Unknown; };
  if (!deadline || now >= *deadline || std::ranges::any_of(ranking.candidates, unknown)) return;
  Steering(ranking, job, assumptions, now).steer();
}

}  // namespace trimtab::planner
