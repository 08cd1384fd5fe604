#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "core/lifecycle/commands.h"
#include "core/state/job_state.h"
#include "tests/lifecycle/world.h"

namespace trimtab::core {
namespace {

// The state must follow from what is stored, and from nothing else.
template <class State>
void expectState(const World& world, api::Phase phase) {
  std::vector<api::FieldError> errors;
  EXPECT_TRUE(inState<State>(api::parseJobStatus(api::toJson(world.status()), errors)))
      << stateOf(world.status()).index();
  EXPECT_EQ(world.status().phase, phase);
}

TEST(JobState, FollowsAJobThroughAMoveAndASuspensionToItsEnd) {
  using api::Phase;
  World world("gpu: {chips: 1}, checkpoint: {path: /c}, work: {expectedRuntime: 24h}",
              {{"p", "machineType: g2-standard-8"}});
  expectState<state::Queued>(world, Phase::Pending);
  world.step();
  expectState<state::Reserving>(world, Phase::Provisioning);
  EXPECT_EQ(stateOf(*world.status().reservation), ReservationState::Checking);
  world.seen.podCheck = PodCheck{world.now};
  EXPECT_EQ(stateOf(*world.step().record.reservation), ReservationState::Provisioning);
  world.supplyReservation();
  world.step();
  expectState<state::Starting>(world, Phase::Provisioning);
  world.start();
  expectState<state::Running>(world, Phase::Running);

  auto& nodes = world.pools.at("p").nodes;
  nodes.front().maintenanceAt = world.now + 30min;
  nodes.push_back({.name = "fresh", .ready = true, .held = true});
  world.step();
  world.seen.podCheck = PodCheck{world.now};
  EXPECT_EQ(stateOf(*world.step().record.reservation), ReservationState::Ready);
  expectState<state::Moving>(world, Phase::Running);
  world.step();
  expectState<state::Stopping>(world, Phase::Migrating);

  world.job.spec.suspend = true;
  world.endPods(0);
  world.step();
  expectState<state::Suspended>(world, Phase::Suspended);
  world.job.spec.suspend = false;
  world.start();
  world.endPods(0);
  world.step();
  expectState<state::Finished>(world, Phase::Succeeded);
}

TEST(JobState, ChangesOnlyByTheCommandsThatNameIt) {
  const api::Reservation reservation;
  const api::Attempt running{.runningTime = Time{}};
  const api::Attempt stopping{.end = api::AttemptEnd::Failed};
  const std::array<Command, 4> commands{Reserve{}, Cancel{}, Stop{api::AttemptEnd::Paused}, Suspend{}};
  const std::array names{"Queued", "Reserving", "Starting", "Running", "Moving", "Stopping", "Suspended"};
  const auto statesAfter = [&](const api::JobStatus& status) {
    std::vector<std::string> after;
    for (const Command& command : commands) {
      const JobObservation seen;
      const Tuning tuning;
      Snapshot snapshot;
      ReconcileContext context({.status = status}, seen, snapshot, tuning, {});
      context.tell("Earlier", "This event keeps a first reservation from being tentative.");
      applyCommand(context, command);
      after.emplace_back(names.at(stateOf(context.status).index()));
    }
    return after;
  };

  using testing::ElementsAre;
  EXPECT_THAT(statesAfter({}), ElementsAre("Reserving", "Queued", "Queued", "Suspended"));
  EXPECT_THAT(statesAfter({.reservation = reservation}),
              ElementsAre("Reserving", "Queued", "Reserving", "Suspended"));
  EXPECT_THAT(statesAfter({.attempts = {api::Attempt{}}}),
              ElementsAre("Starting", "Starting", "Stopping", "Starting"));
  EXPECT_THAT(statesAfter({.attempts = {running}}), ElementsAre("Moving", "Running", "Stopping", "Running"));
  EXPECT_THAT(statesAfter({.reservation = reservation, .attempts = {running}}),
              ElementsAre("Moving", "Running", "Stopping", "Moving"));
  EXPECT_THAT(statesAfter({.attempts = {stopping}}), testing::Each("Stopping"));
}

TEST(JobState, TakesFactsFromConditionsOnlyInAStatusOfTheFirstRelease) {
  api::JobStatus stored{.attempts = {{.number = 1}}};
  for (const char* type : {"ResumeFailed", "DeadlineAtRisk", "Profiled"})
    stored.conditions.push_back({type, true});
  for (const bool firstRelease : {false, true}) {
    Json json = api::toJson(stored);
    if (firstRelease) {
      json.erase("resumeFailed");
      json.erase("deadlineAtRisk");
      json["attempts"][0].erase("profiled");
    }
    std::vector<api::FieldError> errors;
    const api::JobStatus read = api::parseJobStatus(json, errors);
    EXPECT_THAT((std::array{read.resumeFailed, read.deadlineAtRisk, read.live()->profiled}),
                testing::Each(firstRelease));
  }
}

}  // namespace
}  // namespace trimtab::core
