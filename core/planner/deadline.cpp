#include "core/planner/deadline.h"

#include <algorithm>
#include <limits>

#include <fmt/core.h>

#include "core/planner/moves.h"
#include "core/planner/work_price.h"

namespace trimtab::planner {
namespace {

constexpr double kForEver = std::numeric_limits<double>::infinity();

// How long a second-best placement, or a wait, is expected to last before something better turns up.
constexpr double kInterludeSeconds = 3 * 3600;
// If nothing can meet the deadline, a move must cut the time to this share of what staying needs.
constexpr double kClearlySooner = 0.95;
// A move must gain this share of the new placement's price, so that noise does not cause one.
constexpr double kMoveMargin = 0.07;
// The pace aims to finish this share of the remaining time early, which pays for later moves.
constexpr double kReserve = 0.07;
// Spot is counted as available for only this share of the time that it has stock, because spot pools run out
// together and a job does not catch every spell of stock.
constexpr double kUsableAvailability = 0.75;
// This availability is assumed for a pool that other jobs fill, or that is not spot and yet cannot supply
// nodes.
constexpr double kBusyAvailability = 0.25;

// A job stops waiting for Google's queue when its slack is down to this share of the time that is left.
constexpr double kQueueReserve = 0.25;

// A change shows fully in a sample one measurement window later, and half a window more is left for acting on
// it.
constexpr double kWindowsInHand = 1.5;

double usdPerSecond(const Candidate& candidate) { return candidate.bill.usd() / 3600; }

class Steering {
 public:
  Steering(Ranking& ranking, const api::TrainingJob& job, const Assumptions& assumptions, Duration left)
      : ranking_(ranking),
        job_(job),
        left_(inSeconds(left)),
        startup_(inSeconds(startupOf(job, assumptions))),
        save_(job.spec.checkpoint && ranking.staying ? inSeconds(job.spec.checkpoint->saveTime) : 0),
        profile_(inSeconds(assumptions.profile)),
        movable_(isMovable(job)) {
    for (Candidate& each : ranking.candidates) {
      if (each.rejectReason == RejectReason::None) open_.push_back(&each);
    }
    if (ranking.staying && ranking.staying->rejectReason == RejectReason::None)
      open_.push_back(&*ranking.staying);
    noneSteady_ = std::ranges::none_of(open_, &Candidate::steady);
  }

  void steer() {
    if (open_.empty()) return;
    if (std::ranges::none_of(open_, [&](const Candidate* each) { return makesIt(*each); })) return hurry();
    if (job_.spec.goal.optimize == api::Optimize::Time) return;
    keepToTheDeadline();
    if (movable_ && slack_ > pad()) pace();
  }

 private:
  bool isStaying(const Candidate& candidate) const {
    return ranking_.staying && &candidate == &*ranking_.staying;
  }
  bool makesIt(const Candidate& candidate) const {
    return inSeconds(candidate.time) + (isStaying(candidate) ? 0 : save_) <= left_;
  }
  // This much time is kept in hand, because samples lag and decisions are some time apart.
  double pad() const { return kWindowsInHand * profile_; }

  // Returns the training time that the job can count on here. Only a job that has nothing else counts on
  // spot, or on nodes that must be waited for or that end.
  double sureTraining(const Candidate& candidate) const {
    if (!candidate.steady() && !noneSteady_) return kForEver;
    return ranking_.remaining / (candidate.speed.cautious * candidate.efficiency * candidate.availability);
  }
  bool isSure(const Candidate& candidate) const {
    return inSeconds(candidate.delay) + (isStaying(candidate) ? 0 : save_ + pad() / 4) +
               sureTraining(candidate) <=
           left_;
  }

  // The slack that a placement can use up before the job is free to leave it.
  double risk(const Candidate& candidate) const {
    const double unsaved = candidate.spot() ? inSeconds(job_.spec.checkpoint->interval) : 0;
    if (isStaying(candidate)) return unsaved + inSeconds(candidate.delay) + save_ + pad() / 2;
    return unsaved + inSeconds(candidate.delay) + 2 * save_ + pad() +
           (candidate.speed.tried || job_.status.attempts.empty() ? 0 : 2 * profile_);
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
    for (Candidate* each : open_) each->score = inHours(each->time);
    const Candidate* fastest = std::ranges::min(open_, {}, &Candidate::time);
    if (ranking_.staying &&
        inSeconds(fastest->time) + save_ < inSeconds(ranking_.staying->time) * kClearlySooner)
      tooSlow(*ranking_.staying);
  }

  // Any placement is allowed if the job could still finish on a sure one afterwards. If no placement is safe
  // at its cautious speed, one that meets the deadline at its expected speed is accepted.
  void keepToTheDeadline() {
    for (const Candidate* each : open_)
      slack_ = std::max(
          slack_, left_ - inSeconds(each->boot + each->backlog) - startup_ - sureTraining(*each) - save_);
    ranking_.slack = fromSeconds(std::max(0.0, slack_));
    const bool anySure = std::ranges::any_of(open_, [&](const Candidate* each) { return isSure(*each); });
    const bool measured = !job_.status.measurements.empty();
    const Candidate* surest = std::ranges::min(open_, {}, [&](const Candidate* each) {
      return isStaying(*each) ? sureTraining(*each) * kClearlySooner
                              : inSeconds(each->delay) + save_ + sureTraining(*each);
    });
    const bool anySteady =
        std::ranges::any_of(open_, [&](const Candidate* each) { return each->steady() && makesIt(*each); });
    for (Candidate* each : open_) {
      bool allowed = makesIt(*each);
      if (movable_ && anySure) {
        allowed = isSure(*each) || (slack_ > risk(*each) && (allowed || !job_.status.attempts.empty()));
      } else if (movable_ && measured && anySteady) {
        allowed = each == surest;
      }
      if (!allowed) tooSlow(*each);
    }
  }

  // Returns the dollars per second that running here gains, when a whole job's worth of progress is valued at
  // `price`.
  static double gain(const Candidate& candidate, double pace, double price) {
    return price * pace * candidate.efficiency - usdPerSecond(candidate);
  }

  double priceNow() const {
    std::vector<Supply> supplies;
    const std::string* pool = nullptr;
    for (const Candidate& each : ranking_.candidates) {
      if (!isAttainable(each.rejectReason)) continue;
      const int number = supplies.empty() ? 0 : supplies.back().pool + (*pool != each.placement.pool ? 1 : 0);
      pool = &each.placement.pool;
      const double availability = each.rejectReason == RejectReason::Busy ||
                                          each.rejectReason == RejectReason::AwaitsKueue ||
                                          (isTemporary(each.rejectReason) && !each.spot())
                                      ? kBusyAvailability
                                      : each.availability;
      supplies.push_back({number, each.speed.pace * each.efficiency, usdPerSecond(each),
                          availability * (each.spot() ? kUsableAvailability : 1)});
    }
    return priceOfWork(supplies,
                       ranking_.remaining / std::max(1.0, left_ * (1 - kReserve) - startup_ - pad()));
  }

  // Google's queue may never deliver, and the nodes that the job falls back on may be slow to come too. A
  // running job asks for more slack than a waiting one, so that it does not stop again soon after it has
  // started.
  bool mayAwait(const Candidate& candidate) const {
    if (candidate.wait == 0s && candidate.rejectReason != RejectReason::AwaitsCloud)
      return isTemporary(candidate.rejectReason);
    return isTemporary(candidate.rejectReason) &&
           slack_ > left_ * (ranking_.staying ? 2 : 1) * kQueueReserve &&
           std::ranges::any_of(open_, [](const Candidate* each) { return each->steady() && each->elastic; });
  }

  void pace() {
    const double price = priceNow();
    const Candidate* awaited = nullptr;
    for (const Candidate& each : ranking_.candidates) {
      const double hope = gain(each, each.speed.pace, price);
      if (mayAwait(each) && hope > 0 &&
          (awaited == nullptr || hope > gain(*awaited, awaited->speed.pace, price)))
        awaited = &each;
    }
    const Candidate* current = ranking_.staying ? &*ranking_.staying : nullptr;
    const double currentGain = current != nullptr ? gain(*current, current->speed.pace, price) : 0;

    double best = -kForEver;
    for (Candidate* each : open_) {
      if (each == current || each->rejectReason != RejectReason::None) continue;
      const bool interlude = awaited != nullptr && gain(*awaited, awaited->speed.pace, price) >
                                                       gain(*each, each->speed.pace, price);
      const double rate = gainAfterEntry(*each, current, price, interlude);
      const double margin = kMoveMargin * ranking_.inertia() * usdPerSecond(*each);
      const bool slowerAndNoCheaper = current != nullptr && each->speed.hopeful <= current->speed.pace &&
                                      each->cost * (each->speed.pace / each->speed.hopeful) >= current->cost;
      each->worthMoving = rate - currentGain > margin && !slowerAndNoCheaper;
      best = std::max(best, rate);
      // A first start goes to the cheapest that makes it, as "trimtab plan" shows.
      if (!job_.status.attempts.empty()) each->score = -rate;
    }
    ranking_.paced = !job_.status.attempts.empty();
    if (current != nullptr) ranking_.staying->score = -currentGain;

    const double restart =
        current != nullptr ? usdPerSecond(*current) * (save_ + inSeconds(current->boot) + startup_) : 0;
    // A job that has only just started, or would soon have to start again, does not stop to wait.
    const bool running =
        current != nullptr &&
        (!ranking_.settled || -currentGain * std::min(kInterludeSeconds, slack_ / 2) <= restart);
    if (awaited != nullptr && best <= 0 && !running) ranking_.waitFor = awaited->placement.pool;
  }

  // Returns the gain per second on `next`, after the cost of getting there is spread over the time that the
  // job will stay.
  double gainAfterEntry(const Candidate& next, const Candidate* current, double price, bool interlude) const {
    const double pace = next.speed.hopeful;
    const double toFinish = std::max(1.0, ranking_.remaining / pace);
    const double stay = std::min({toFinish, left_, interlude ? kInterludeSeconds : kForEver,
                                  next.spot() ? inSeconds(next.lifetime) : kForEver});
    const double bill = usdPerSecond(next);
    // A spot placement's efficiency already pays for one start in each lifetime.
    const double paid = next.spot() ? stay / std::max(1.0, inSeconds(next.lifetime)) : 0;
    double entry =
        (1 - paid) * (bill * (inSeconds(next.delay - next.wait) - startup_) + price * pace * startup_);
    if (current == nullptr) return gain(next, pace, price) - (stay < toFinish ? entry / stay : 0);

    const double worth = price * current->speed.pace;
    entry += (bill + worth) * save_;
    if (next.spot() && !current->spot())
      entry += paid * (worth * startup_ + usdPerSecond(*current) * inSeconds(current->boot));
    return gain(next, pace, price) - entry / stay;
  }

  Ranking& ranking_;
  const api::TrainingJob& job_;
  // These five are in seconds.
  double left_;
  double startup_;
  double save_;
  double profile_;
  double slack_ = -kForEver;
  bool movable_;
  bool noneSteady_ = false;
  std::vector<Candidate*> open_;  // This includes the live attempt's placement.
};

}  // namespace

void steerByDeadline(Ranking& ranking, const api::TrainingJob& job, const Assumptions& assumptions,
                     Time now) {
  const auto deadline = job.deadline();
  const auto unknown = [](const Candidate& each) { return each.speed.source == api::SpeedSource::Unknown; };
  if (!deadline || now >= *deadline || std::ranges::any_of(ranking.candidates, unknown)) return;
  Steering(ranking, job, assumptions, *deadline - now).steer();
}

}  // namespace trimtab::planner
