#include "lifecycle/job_turn.h"

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::lifecycle {
namespace {

constexpr std::size_t kLongestMessage = 1000;
constexpr Duration kLongestAvoidance = 24h;

bool isPartOf(const api::Placement& part, const std::optional<api::Target>& target) {
  return target && std::ranges::count(target->placement.pools(), part.pool) > 0 &&
         target->placement.partIn(part.pool).sameAs(part);
}

std::optional<std::string> volumeObjection(const api::PodNeeds& needs, const Volumes& volumes, int nodes) {
  for (const std::string& claim : needs.claims) {
    if (!volumes.contains(claim)) continue;
    if (volumes.at(claim).missing)
      return fmt::format("PersistentVolumeClaim {} does not exist; create it", claim);
    if (volumes.at(claim).oneNode && nodes > 1) {
      return fmt::format(
          "it needs {} nodes, and PersistentVolumeClaim {} mounts on only one; use ReadWriteMany or a bucket",
          nodes, claim);
    }
  }
  return std::nullopt;
}

}  // namespace

JobTurn::JobTurn(api::TrainingJob start, const JobObservation& observation, const Tuning& settings,
                 Time instant)
    : job(std::move(start)), seen(observation), tuning(settings), now(instant) {}

const PoolSight* JobTurn::pool(const std::string& name) const {
  const auto found =
      std::ranges::find_if(seen.pools, [&](const PoolSight& each) { return each.book->pool().name == name; });
  return found == seen.pools.end() ? nullptr : &*found;
}

const NodeView* JobTurn::node(const api::Placement& placement, const std::string& name) const {
  for (const std::string& poolName : placement.pools()) {
    const PoolSight* sight = pool(poolName);
    if (const NodeView* found = sight != nullptr ? sight->book->node(name) : nullptr) return found;
  }
  return nullptr;
}

std::vector<PodView> JobTurn::podsOf(const api::Attempt& attempt) const {
  std::vector<PodView> pods = seen.pods;
  std::erase_if(pods, [&](const PodView& pod) { return pod.attempt != attempt.number; });
  return pods;
}

// A drain waits for a trainer that could not resume.
const char* JobTurn::suspension() const {
  if (spec.suspend) return "spec.suspend is set";
  return tuning.draining && (spec.checkpoint || status.live() == nullptr) ? "the operator is draining"
                                                                          : nullptr;
}

const api::Attempt* JobTurn::healthyAttempt() const {
  const api::Attempt* attempt = status.live();
  return attempt != nullptr && attempt->runningTime && !attempt->end ? attempt : nullptr;
}

// A hold left from an earlier claim is being lifted, unless the book already has this one's.
bool JobTurn::targetIsHeld() const {
  const auto& target = status.target;
  const auto held = [&](const std::string& name) {
    const auto keeps = [&](const std::string& each) { return pool(each)->book->needsHold(name); };
    return node(target->placement, name)->held && std::ranges::any_of(target->placement.pools(), keeps);
  };
  return target && !target->nodeNames.empty() && std::ranges::all_of(target->nodeNames, held);
}

planner::Room JobTurn::roomIn(const PoolSight& sight, const api::Placement& placement) const {
  using planner::Obstacle;
  planner::Room room = sight.book->roomFor(job.meta.uid, placement, seen.priority,
                                           lifecycle::demandOf(job, placement.accelerator, seen.volumes));
  if (room.obstacle == Obstacle::Unfit) return room;
  const auto barred = [&](Obstacle obstacle, std::string why) {
    return planner::Room{room.newNodes, room.shared, obstacle, std::move(why)};
  };
  if (!sight.book->pool().spec.namespaceSelector.matches(seen.namespaceLabels)) {
    return barred(Obstacle::Unfit, "the pool's namespaceSelector does not admit namespace " + job.meta.space);
  }
  if (auto objection = volumeObjection(spec.needsOn(placement.accelerator), seen.volumes, placement.nodes))
    return barred(Obstacle::Unfit, std::move(*objection));
  if (auto objection = budgetObjection(*this, placement))
    return barred(Obstacle::OverBudget, std::move(*objection));
  const auto avoided = std::ranges::find(status.avoid, placement.pool, &api::AvoidedPool::pool);
  if (avoided != status.avoid.end() && now < avoided->until) {
    return barred(avoided->refused ? Obstacle::PodRefused : Obstacle::Unavailable, avoided->message);
  }
  // Quota that was there when the target was chosen is the target's.
  if (!seen.quota.empty() && !isPartOf(placement, status.target)) {
    api::Placement gang = placement;
    const int slices = placement.family() == api::Family::Tpu ? spec.tpu->slices : 1;
    gang.chips *= slices;
    gang.nodes *= slices;
    if (auto full = quotaObstacle(job, gang, seen.quota)) return barred(full->obstacle, std::move(full->why));
  }
  // The nodes that a move frees could not be removed, so it would save nothing.
  if (sight.cloudDown && status.live() != nullptr)
    return barred(Obstacle::Unavailable, sight.book->shortage());
  return room;
}

const planner::Ranking& JobTurn::rank() {
  if (!std::exchange(ranked_, true)) rankings_.push_back(rank(job));
  return rankings_.back();
}

const planner::Candidate& JobTurn::bid(const std::function<bool(const planner::Candidate&)>& wanted) {
  const planner::Candidate* taken = nullptr;
  for (const planner::Candidate& each : rank().candidates) {
    if (each.obstacle != planner::Obstacle::None || !wanted(each)) continue;
    // A goal may rank a dearer placement higher, and the bids must keep that order.
    const Money least = decision.bids.empty() ? Money{} : decision.bids.back().cost + Money::fromUsd(1e-6);
    decision.bids.push_back({each.placement, std::max(each.cost, least)});
    if (taken == nullptr || (seen.allotment && seen.allotment->sameAs(each.placement))) taken = &each;
  }
  if (const auto deadline = job.deadline(); deadline && now + taken->time < *deadline) {
    decision.urgency = inSeconds(taken->time) / inSeconds(*deadline - now);
  }
  return *taken;
}

planner::Ranking JobTurn::rank(const api::TrainingJob& variant) const {
  std::vector<planner::Offer> offers;
  for (const PoolSight& sight : seen.pools) {
    offers.push_back({&sight.book->pool(), sight.history != nullptr ? *sight.history : api::PoolHistory{},
                      [this, &sight](const api::Placement& placement) { return roomIn(sight, placement); }});
  }
  return planner::rank(variant, offers, tuning.assumptions, now);
}

void JobTurn::tell(std::string reason, std::string message) {
  decision.events.push_back({false, std::move(reason), std::move(message)});
}

void JobTurn::warn(std::string reason, std::string message) {
  decision.events.push_back({true, std::move(reason), std::move(message)});
}

bool JobTurn::setCondition(const char* type, bool holds, std::string reason, std::string message) {
  return api::setCondition(status.conditions,
                           {type, holds, std::move(reason), shorten(std::move(message), kLongestMessage), now,
                            job.meta.generation});
}

void JobTurn::avoid(const std::string& poolName, Duration first, const std::string& message,
                    const std::string& reason) {
  auto entry = std::ranges::find(status.avoid, poolName, &api::AvoidedPool::pool);
  if (entry == status.avoid.end()) entry = status.avoid.insert(entry, {poolName});
  const int strikes = entry->strikes + 1;
  *entry = {poolName,        now + doubling(first, strikes, kLongestAvoidance),
            !reason.empty(), shorten(message, kLongestMessage),
            strikes,         reason};
  decision.wakeBy(entry->until);
  rankAgain();
}

// A dry run is free, so it is repeated at a steady pace.
void JobTurn::avoidAsRefused(const std::string& poolName, Duration pause, const std::string& message) {
  std::erase_if(status.avoid, [&](const api::AvoidedPool& each) { return each.pool == poolName; });
  status.avoid.push_back({poolName, now + pause, true, shorten(message, kLongestMessage)});
  decision.wakeBy(status.avoid.back().until);
  rankAgain();
}

void JobTurn::dropMove(const std::string& why) {
  tell("TargetDropped", fmt::format("Gave up on {} and kept the current placement: {}",
                                    describe(status.target->placement), why));
  api::removeCondition(status.conditions, api::condition::kRightsized);
  status.target.reset();
}

void JobTurn::stopAttempt(api::AttemptEnd end, std::string message) {
  api::Attempt& attempt = *status.live();
  attempt.end = end;
  attempt.stopTime = now;
  attempt.message = shorten(std::move(message), kLongestMessage);
}

}  // namespace trimtab::lifecycle
