#include "core/scheduler/waiting.h"

#include <algorithm>
#include <cmath>

#include "core/scheduler/outlook.h"

namespace trimtab::core {
namespace {

using planner::Candidate;
using planner::RejectReason;

// Only the front of a queue is worked out node by node, and only so many of its gangs gather chips at once.
constexpr std::size_t kFront = 32;
constexpr std::size_t kMaxClaims = 8;
constexpr std::size_t kMaxNamed = 5;
// A stored figure stands until it is off by this share, so that a change at the front of a long queue does
// not cause a write to every job in it.
constexpr double kDrift = 0.1;
// A job changes queues only to cut the time to its finish to this share.
constexpr double kClearlySooner = 0.8;

struct Prospect {
  const Candidate* candidate = nullptr;
  Time start;
  // This also allows for all of a gang's chips, but only in the queue that the job is in. Comparing queues by
  // it would make every other queue look better.
  Time expectedStart;
  std::size_t position = 1;
  std::vector<std::string> nominatedNodes;
  Time roomAt;  // The nominated nodes should have room by then, whoever else waits.
  std::vector<const Allocation*> inTheWay;

  Time finish(Duration length) const { return start == kNever ? kNever : start + length; }
};

Time toTheSecond(Time time) { return std::chrono::floor<std::chrono::seconds>(time); }

bool hasDrifted(Time stored, Time fresh, Duration scale) {
  return std::abs(inSeconds(fresh - stored)) > std::max(1.0, kDrift * inSeconds(scale));
}

// Returns false if the job needs new nodes that the pool cannot supply, whichever jobs end.
bool addPool(Prospect& prospect, const SchedulingContext& context, const PoolSnapshot& pool) {
  const api::Placement part = prospect.candidate->placement.partIn(pool.pool().name);
  const api::Demand demand = context.demandOf(part);
  const Request request = context.requestFor(part, demand, std::nullopt);
  const std::size_t ahead = pool.queue().countAhead(request);
  const auto front = std::span(pool.queue().waiting()).first(ahead);
  prospect.start = std::max(prospect.start, pool.firstFreeChip(ahead, context.now));
  prospect.expectedStart = std::max(prospect.expectedStart, pool.earliestStart(request, context.now));
  prospect.position = std::max(prospect.position, 1 + ahead - pool.queue().countPatientAhead(request));
  if (prospect.position <= kFront) {
    const auto& before = context.job.status.queued;
    const auto room = earliestRoom(pool, request,
                                   before ? before->nominatedNodes : std::vector<std::string>{}, context.now);
    if (!room && prospect.candidate->rejectReason == RejectReason::Stockout) return false;
    prospect.start = std::max(prospect.start, room ? room->at : kNever);
    prospect.roomAt = std::max(prospect.roomAt, room ? room->at : kNever);
    if (room) std::ranges::copy(room->leavers, std::back_inserter(prospect.inTheWay));
    if (room && pool.queue().claimsAhead(request).size() < kMaxClaims)
      std::ranges::copy(room->nodeNames, std::back_inserter(prospect.nominatedNodes));
  }
  prospect.expectedStart = std::max(prospect.expectedStart, prospect.start);
  std::ranges::copy(front.first(std::min(ahead, kFront)), std::back_inserter(prospect.inTheWay));
  return true;
}

std::vector<Prospect> prospectsOf(const SchedulingContext& context) {
  std::vector<Prospect> all;
  for (const Candidate& each : context.rank().candidates) {
    if (!isContended(each)) continue;
    Prospect prospect{.candidate = &each, .start = context.now};
    if (std::ranges::all_of(each.placement.pools(), [&](const std::string& name) {
          return addPool(prospect, context, *context.snapshot.pool(name));
        }))
      all.push_back(std::move(prospect));
  }
  return all;
}

// Without a known end of the jobs in its way, a job waits until it is about to lose its chance.
bool isSureOf(const SchedulingContext& context, const Prospect& prospect) {
  const auto length = prospect.candidate->cautiousTime;
  const Duration margin = context.tuning.assumptions.profile + context.tuning.profileInterval;
  const Time start = prospect.start == kNever ? context.now + 2 * margin : prospect.start;
  return !length || start + margin + *length <= context.job.deadline().value_or(kNever);
}

const Prospect& chooseQueue(const SchedulingContext& context, const std::vector<Prospect>& all) {
  const auto& before = context.job.status.queued;
  return *std::ranges::min_element(all, {}, [&](const Prospect& each) {
    const bool same = before && !before->patient && before->placement &&
                      before->placement->sameAs(each.candidate->placement);
    const double seconds =
        inSeconds(std::min(each.finish(each.candidate->time), context.now + 24h * 3650) - context.now);
    return same ? seconds * kClearlySooner : seconds;
  });
}

api::Queued placeAt(const SchedulingContext& context, const Candidate& candidate, bool patient) {
  const auto& before = context.job.status.queued;
  const bool same = before && before->placement && before->placement->sameAs(candidate.placement);
  api::Queued place{.pool = candidate.placement.pool,
                    .since = patient && before ? before->since : context.waitingSince(),
                    .chips = candidate.placement.heldChips(),
                    .placement = candidate.placement,
                    .turn = toTheSecond(turnOf(context)),
                    .patient = patient};
  if (before && before->turn && !hasDrifted(*before->turn, *place.turn, candidate.time / 2))
    place.turn = before->turn;
  if (candidate.cautiousTime) place.lengthSeconds = std::round(inSeconds(candidate.time));
  if (same && before->lengthSeconds > 0 && place.lengthSeconds &&
      std::abs(*place.lengthSeconds / *before->lengthSeconds - 1) <= kDrift)
    place.lengthSeconds = before->lengthSeconds;
  return place;
}

// Backfilled jobs that overrun would otherwise put the gang off for ever, so the time never moves later.
void stakeClaim(api::Queued& place, const SchedulingContext& context, const Prospect& prospect) {
  if (prospect.nominatedNodes.empty()) return;
  const auto& before = context.job.status.queued;
  const Time expected = prospect.start == kNever ? context.now : prospect.start;
  const auto length = prospect.candidate->cautiousTime;
  const bool inHaste = length && context.job.deadline() > context.now &&
                       expected + *length + context.tuning.starvationTimeout > *context.job.deadline();
  place.overdue = inHaste || context.now >= place.since + context.tuning.starvationTimeout;
  // One chip is never gathered. Its claim only stops larger jobs from taking each whole node that comes free.
  if (!place.overdue && place.chips <= 1) return;
  place.nominatedNodes = prospect.nominatedNodes;
  if (prospect.roomAt != kNever) place.backfillUntil = prospect.roomAt;
  if (before && before->overdue && before->backfillUntil && place.backfillUntil > before->backfillUntil)
    place.backfillUntil = before->backfillUntil;
  if (before && before->backfillUntil && place.backfillUntil && *place.backfillUntil <= context.now &&
      *before->backfillUntil <= context.now)
    place.backfillUntil = before->backfillUntil;
}

api::QueuePosition positionOf(const SchedulingContext& context, const Prospect& prospect) {
  api::QueuePosition fresh{.position = static_cast<int>(prospect.position)};
  if (prospect.expectedStart != kNever) fresh.expectedStart = toTheSecond(prospect.expectedStart);
  for (const Allocation* each : prospect.inTheWay) {
    if (each->job.ns == context.job.meta.ns && !each->patient && each->jobUid != context.job.meta.uid &&
        fresh.blockedBy.size() < kMaxNamed && std::ranges::count(fresh.blockedBy, each->job.name) == 0)
      fresh.blockedBy.push_back(each->job.name);
  }
  const auto& shown = context.job.status.queue;
  if (!shown || shown->expectedStart.has_value() != fresh.expectedStart.has_value()) return fresh;
  const bool moved = std::abs(shown->position - fresh.position) > kDrift * fresh.position;
  const bool slipped =
      fresh.expectedStart && hasDrifted(*shown->expectedStart, *fresh.expectedStart,
                                        std::max<Duration>(10min, prospect.expectedStart - context.now));
  const bool othersInTheWay = fresh.position * kDrift < 1 && shown->blockedBy != fresh.blockedBy;
  return moved || slipped || othersInTheWay ? fresh : *shown;
}

}  // namespace

bool isContended(const Candidate& candidate) {
  return candidate.rejectReason == RejectReason::Busy || candidate.rejectReason == RejectReason::Stockout;
}

// A job counts on the cheapest placement that is fast enough, and on spot only if it has nothing else.
Time turnOf(const SchedulingContext& context) {
  const Time aged = context.waitingSince() + context.tuning.maxOvertaking();
  const auto deadline = context.job.deadline();
  const Candidate* usual = nullptr;
  for (const Candidate& each : context.rank().candidates) {
    if (!deadline || !isAttainable(each.rejectReason) || !each.cautiousTime ||
        context.now + each.time > *deadline)
      continue;
    if (usual == nullptr ||
        std::pair(!each.steady(), each.charge()) < std::pair(!usual->steady(), usual->charge()))
      usual = &each;
  }
  if (usual == nullptr) return aged;
  const Time startBy = *deadline - *usual->cautiousTime;
  return context.rank().waitFor.empty() ? std::min(aged, startBy) : startBy;
}

bool wouldMissDeadline(const SchedulingContext& context) {
  if (!(context.job.deadline() > context.now)) return false;
  const auto all = prospectsOf(context);
  const bool anySteady =
      std::ranges::any_of(all, [](const Prospect& each) { return each.candidate->steady(); });
  return std::ranges::none_of(all, [&](const Prospect& each) {
    return isSureOf(context, each) && (!anySteady || each.candidate->steady());
  });
}

Wait waitForRoom(const SchedulingContext& context) {
  const auto all = prospectsOf(context);
  if (all.empty()) return {};
  const Prospect& prospect = chooseQueue(context, all);
  api::Queued place = placeAt(context, *prospect.candidate, false);
  const auto deadline = context.job.deadline();
  place.late = deadline && std::ranges::all_of(all, [&](const Prospect& each) {
                 return each.expectedStart != kNever && each.candidate->cautiousTime &&
                        each.expectedStart + each.candidate->time > *deadline;
               });
  stakeClaim(place, context, prospect);
  return {std::move(place), positionOf(context, prospect)};
}

// Jobs far back in a long queue look less often, or the work would grow with the square of its length.
Time nextReviewOf(const SchedulingContext& context) {
  const api::JobStatus& status = context.job.status;
  const Duration usual = context.tuning.profileInterval;
  if (!status.queue || !status.queued || !status.queued->lengthSeconds) return context.now + usual;
  const std::int64_t depth = status.queue->position / static_cast<int>(kFront);
  const Duration longest = usual * depth * depth;
  // It must not sleep through its last chance to displace another job.
  const Duration slack = *context.job.deadline() - fromSeconds(*status.queued->lengthSeconds) - context.now;
  return context.now + std::max(usual, slack > 0s ? std::min(longest, slack / 4) : longest);
}

Wait waitPatiently(const SchedulingContext& context) {
  const auto& candidates = context.rank().candidates;
  const auto fallback = std::ranges::min_element(candidates, {}, [](const Candidate& each) {
    return std::tuple(!isAttainable(each.rejectReason), !each.steady(), each.charge());
  });
  return {placeAt(context, *fallback, true)};
}

}  // namespace trimtab::core
