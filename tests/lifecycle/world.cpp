#include "tests/lifecycle/world.h"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "core/capacity/providers.h"

namespace trimtab::core {
namespace {

std::string nameOf(const api::Placement& placement) {
  return fmt::format("{}/{}", placement.pool, placement.chips);
}

api::TrainingJob withoutConditions(api::TrainingJob job) {
  job.status.conditions.clear();
  return job;
}

// Conditions are output, so every step of every test must decide the same without them.
void expectSameWithoutConditions(JobDecision with, JobDecision without) {
  with.record.conditions.clear();
  without.record.conditions.clear();
  EXPECT_TRUE(with.record == without.record);
  EXPECT_EQ(with.wakeAt, without.wakeAt);
  // Events that are sent again make the first dry run a thorough one, and change nothing else.
  EXPECT_TRUE(with.tentative != without.tentative || with.actions == without.actions);
}

}  // namespace

World::World(const std::string& jobSpec, std::initializer_list<std::pair<const char*, const char*>> poolSpecs)
    : job(test::job(jobSpec)) {
  for (const auto& [name, spec] : poolSpecs) pools[name] = {resolvePool(test::pool(name, spec))};
  job.meta.created = now;
}

const JobDecision& World::step(Duration later) {
  now += later;
  Snapshot snapshot;
  for (const auto& [name, state] : pools) {
    PoolSnapshot& pool = snapshot.addPool(state.pool);
    pool.setSupply({state.shortage, state.cloudDown});
    pool.setHorizon(now + tuning.maintenanceLead);
    fill(pool, state.nodes, allocationsOf(job));
  }
  last = core::step(job, seen, snapshot, tuning, now);
  expectSameWithoutConditions(last, core::step(withoutConditions(job), seen, snapshot, tuning, now));
  EXPECT_GE(last.record.cost.meter.settled, job.status.cost.meter.settled);
  EXPECT_GT(last.wakeAt, now);
  job.status = last.record;
  events_.insert(events_.end(), last.events.begin(), last.events.end());
  return last;
}

void World::supplyReservation(bool held) {
  if (!status().reservation) throw std::logic_error("the job has no reservation");
  const api::Reservation wanted = *status().reservation;
  seen.podCheck = PodCheck{wanted.since};
  auto& nodes = pools.at(wanted.placement.pool).nodes;
  while (std::ssize(nodes) < wanted.placement.nodes) {
    nodes.push_back({.name = fmt::format("{}-{}", wanted.placement.pool, nodes.size()), .ready = true});
  }
  for (NodeView& node : nodes) node.held = held;
}

void World::completeMove() {
  supplyReservation();
  step();
  step();
  endPods(0);
  step();
  start();
}

void World::createPods() {
  const api::Attempt& attempt = status().attempts.back();
  seen.pods.clear();
  for (const std::string& node : attempt.nodeNames) {
    seen.pods.push_back({.name = fmt::format("pod-{}-{}", attempt.number, node),
                         .attempt = attempt.number,
                         .gated = true,
                         .hasFinalizer = true});
  }
}

void World::start() {
  if (status().live() == nullptr) {
    if (!status().reservation) step();
    supplyReservation();
    step();
  }
  createPods();
  step();
  for (std::size_t rank = 0; rank < seen.pods.size(); ++rank) {
    seen.pods[rank].gated = false;
    seen.pods[rank].started = true;
    seen.pods[rank].node = status().attempts.back().nodeNames[rank];
  }
  step();
}

void World::measure(double stepsPerSecond, double compute, std::int64_t atStep) {
  for (const Duration later : {tuning.assumptions.startup, tuning.profileInterval, tuning.assumptions.profile,
                               tuning.profileInterval}) {
    seen.sample =
        MetricsSample{status().attempts.back().number, now + later, atStep++, stepsPerSecond, compute, 0.5};
    step(later);
  }
}

void World::endPods(int exitCode) {
  for (PodView& pod : seen.pods) {
    if (pod.ended) continue;
    pod.ended = true;
    pod.failed = exitCode != 0;
    pod.exitCode = exitCode;
    pod.exitTime = now;
  }
}

std::string World::runsOn() const {
  return status().live() == nullptr ? "nothing" : nameOf(status().live()->placement);
}

std::string World::reservation() const {
  return status().reservation ? nameOf(status().reservation->placement) : "nothing";
}

std::string World::condition(const char* type) const {
  const api::Condition* found = api::findCondition(status().conditions, type);
  return found == nullptr ? "" : found->reason + ": " + found->message;
}

std::string World::lastEvent(const std::string& reason) const {
  const auto found = std::ranges::find(events_.rbegin(), events_.rend(), reason, &Notice::reason);
  return found == events_.rend() ? "" : found->message;
}

}  // namespace trimtab::core
