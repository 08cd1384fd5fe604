// What each release stored must open whole. tests/upgrade/check_upgrade.py recorded it from that release's
// operator.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "api/schema.h"
#include "base/files.h"
#include "core/lifecycle/profile.h"
#include "core/reconciler/reconciler.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

class Released : public testing::TestWithParam<const char*> {
 protected:
  api::TrainingJob job(const std::string& name) const {
    for (const Json& each : stored.at("trainingjobs")) {
      if (each.at("metadata").at("name") == name) return api::parseTrainingJob(each);
    }
    throw std::out_of_range(name);
  }

  const Json stored =
      Json::parse(readFile(std::string(TRIMTAB_SOURCE_DIR "/tests/upgrade/") + GetParam() + ".json").value());
};

// A later release may add fields, but may neither drop nor change one.
Json lostFrom(const Json& stored, const Json& written) {
  Json lost = Json::array();
  for (const Json& change : Json::diff(stored, written)) {
    if (change.at("op") != "add") lost.push_back(change);
  }
  return lost;
}

TEST_P(Released, ResourcesAreValidAndLoseNothingWhenWrittenAgain) {
  const auto check = [](const Json& object, const auto& parsed) {
    SCOPED_TRACE(parsed.meta.name);
    EXPECT_TRUE(parsed.errors.empty());
    EXPECT_TRUE(api::checkSchema(parsed.kKind, object).empty());
    EXPECT_EQ(lostFrom(object.at("status"), api::toJson(parsed.status)).dump(), "[]");
  };
  for (Json each : stored.at("trainingjobs")) {
    // That release guessed a percentage for a job that had shown no step.
    Json& shown = each["status"]["display"]["progress"];
    if (shown == "~0%") shown = "unknown";
    check(each, api::parseTrainingJob(each));
  }
  for (const Json& each : stored.at("acceleratorpools")) check(each, api::parseAcceleratorPool(each));
}

TEST_P(Released, JobsAreInTheStatesThatTheyWereLeftIn) {
  EXPECT_TRUE(inState<state::Queued>(job("queued").status));
  EXPECT_TRUE(inState<state::Reserving>(job("reserving").status));
  EXPECT_TRUE(inState<state::Running>(job("running").status));
  EXPECT_TRUE(inState<state::Moving>(job("moving").status));
  EXPECT_TRUE(inState<state::Stopping>(job("stopping").status));
  EXPECT_TRUE(inState<state::Suspended>(job("suspended").status));
  EXPECT_TRUE(inState<state::Finished>(job("succeeded").status));
  EXPECT_TRUE(inState<state::Finished>(job("failed").status));
  EXPECT_TRUE(job("running").status.live()->profiled);
  EXPECT_TRUE(job("running").status.deadlineAtRisk);
}

TEST_P(Released, LearnedSpeedsAreFoundUnderTheSameKey) {
  const Json& data = stored.at("configmaps").at(0).at("data");
  EXPECT_EQ(data.at("key"), profileKey(job("running")));
  const Json history = Json::parse(data.at("lessons").get<std::string>());
  EXPECT_GT(api::parseProfileHistory(history).measurements.at(0).stepsPerSecond, 0);
  EXPECT_EQ(lostFrom(history, api::toJson(api::parseProfileHistory(history))).dump(), "[]");
}

TEST_P(Released, TheReconcilerTakesOverWithoutDisturbingAJob) {
  Reconciler reconciler({});
  for (const Json& each : stored.at("trainingjobs"))
    reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(api::parseTrainingJob(each))});
  for (const Json& each : stored.at("acceleratorpools"))
    reconciler.apply(
        Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(api::parseAcceleratorPool(each))});
  for (const Json& each : stored.at("pods")) reconciler.apply(Changed<WatchedPod>{summarize(parsePod(each))});
  for (const Json& each : stored.at("nodes")) reconciler.apply(Changed<Node>{parseNode(each)});

  const Time now = timeAt(stored, {"time"}).value() + 30s;
  for (const Batch& batch : reconciler.tick(now)) {
    const auto* own = std::get_if<JobBatch>(&batch);
    if (own == nullptr) continue;
    // The budget's limit is set again, as a new leader cannot know that it is there.
    for (const JobAction& action : own->actions)
      EXPECT_TRUE(std::holds_alternative<LimitAttempt>(action)) << own->object.meta.name;
  }
  ASSERT_EQ(reconciler.cluster().jobs().all().size(), stored.at("trainingjobs").size());
  for (const auto& [uid, entry] : reconciler.cluster().jobs().all()) {
    SCOPED_TRACE(entry.job().meta.name);
    const api::JobStatus& after = entry.job().status;
    const api::JobStatus before = job(entry.job().meta.name).status;
    EXPECT_EQ(stateOf(after).index(), stateOf(before).index());
    EXPECT_EQ(after.cost.meter.settled, before.cost.meter.at(now));
    EXPECT_EQ(after.measurements, before.measurements);
  }
}

INSTANTIATE_TEST_SUITE_P(Commit, Released, testing::Values("00b0d70"));

}  // namespace
}  // namespace trimtab::core
