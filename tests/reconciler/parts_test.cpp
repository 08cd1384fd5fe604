// The Reconciler's small parts, each by itself.
#include <algorithm>

#include <gmock/gmock.h>

#include "core/reconciler/expectations.h"
#include "core/reconciler/job_index.h"
#include "core/reconciler/rate_limiter.h"
#include "tests/support/resources.h"

namespace trimtab::core {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr Time kNow{1'800'000'000s};

JobEntry& add(JobIndex& jobs, const std::string& name, const std::string& ns = "a",
              const std::string& more = "") {
  api::TrainingJob job = test::job("gpu: {chips: 1}" + more);
  job.meta = {.name = name, .ns = ns, .uid = name};
  JobEntry& entry = jobs.add(name);
  entry.cache.watched(std::make_shared<api::TrainingJob>(job));
  entry.cache.catchUp();
  jobs.reindex(entry, 0, true);
  return entry;
}

TEST(WorkQueue, HasAJobOnceAtItsEarliestTimeAndNeverWhileBusyOrGone) {
  JobIndex jobs(12h);
  WorkQueue& queue = jobs.queue();
  JobEntry& early = add(jobs, "early");
  JobEntry& busy = add(jobs, "busy");
  JobEntry& gone = add(jobs, "gone");
  for (const Duration later : {5s, 1s, 9s}) queue.add(early, kNow + later);
  busy.cache.beginBatch({}, std::nullopt);
  queue.add(busy);
  queue.add(gone);
  jobs.remove(gone);

  EXPECT_THAT(queue.takeDue(kNow, 9, 9).jobs, IsEmpty());
  JobEntry& urgent = add(jobs, "urgent");
  queue.add(urgent);
  EXPECT_THAT(queue.takeDue(kNow + 1s, 9, 0).jobs, ElementsAre(&urgent));
  EXPECT_THAT(queue.takeDue(kNow + 1s, 9, 1).jobs, ElementsAre(&early));
  EXPECT_EQ(queue.nextDue(), kNever);

  busy.cache.endBatch(std::nullopt, false, kNow);
  queue.add(busy);
  EXPECT_EQ(queue.nextDue(), busy.cache.retryAt());
}

TEST(JobIndex, SharesABucketAcrossNamespacesAndALocalPathOnlyWithinOne) {
  JobIndex jobs(12h);
  const std::string bucket = ", checkpoint: {path: 'gs://b/run'}";
  const std::string local = ", checkpoint: {path: /c}";
  const std::array entries{&add(jobs, "one", "a", bucket), &add(jobs, "two", "b", bucket),
                           &add(jobs, "three", "a", local), &add(jobs, "four", "a", local),
                           &add(jobs, "five", "b", local)};
  std::vector<std::string> said;
  std::ranges::transform(entries, std::back_inserter(said),
                         [&](const JobEntry* each) { return jobs.sharesCheckpointWith(*each); });
  EXPECT_THAT(said, ElementsAre("a job in another namespace", "a job in another namespace", "job four",
                                "job three", ""));

  jobs.queue().takeDue(kNow, 9, 9);
  jobs.remove(*entries[2]);
  EXPECT_EQ(jobs.sharesCheckpointWith(*entries[3]), "");
  EXPECT_THAT(jobs.queue().takeDue(kNow, 9, 9).jobs, ElementsAre(entries[3]));
}

TEST(RateLimiter, AllowsAFewPassesInARowAndThenATenthOfTheTime) {
  RateLimiter limiter;
  Time now = kNow;
  const auto pass = [&] {
    now = std::max(now, limiter.nextPassAt(Staleness::Stale)) + 50ms;
    limiter.charge(50ms, now);
  };
  for (int count = 0; count < 4; ++count) pass();
  EXPECT_EQ(now, kNow + 200ms);
  EXPECT_EQ(limiter.nextPassAt(Staleness::Fresh), kNever);

  for (int count = 0; count < 10; ++count) pass();
  const Time before = now;
  pass();
  EXPECT_EQ(now - before, 500ms);
  EXPECT_EQ(limiter.nextPassAt(Staleness::Figures), now + 2s);
}

class AssumeCacheTest : public testing::Test {
 protected:
  bool watch(const char* version, int nodes) {
    cache.watched(std::make_shared<api::AcceleratorPool>(
        api::AcceleratorPool{.meta = {.resourceVersion = version}, .status = {.nodes = nodes}}));
    return cache.catchUp();
  }
  void write(const std::optional<std::string>& version, int nodes) {
    cache.beginBatch({}, cache.assume({.nodes = nodes}));
    cache.endBatch(version, version.has_value(), {});
  }

  AssumeCache<api::AcceleratorPool, int> cache;
};

TEST_F(AssumeCacheTest, IgnoresTheEchoOfItsOwnWritesAndAdoptsOthers) {
  EXPECT_TRUE(watch("a", 0));
  write("b", 1);
  write("c", 2);
  EXPECT_FALSE(watch("a", 0) || watch("b", 1));
  EXPECT_EQ(cache.resource().status.nodes, 2);
  EXPECT_TRUE(watch("d", 7));
  EXPECT_EQ(cache.resource().status.nodes, 7);
}

TEST_F(AssumeCacheTest, ForgetsADecisionThatWasNotStored) {
  watch("a", 0);
  write(std::nullopt, 1);
  EXPECT_EQ(cache.resource().status.nodes, 0);
}

TEST(Expectations, DistrustAHoldFromAFailedLiftUntilItIsPutBack) {
  Expectations expectations;
  const auto run = [&](bool held, bool succeeded) {
    expectations.beginBatch({HoldNodes{{"n1"}, held}});
    expectations.endBatch({HoldNodes{{"n1"}, held}}, succeeded, {});
  };
  run(false, false);
  EXPECT_TRUE(expectations.isHeld("n1", true)) << "the pool must try to lift it again";
  EXPECT_TRUE(expectations.wasReleased("n1"));
  run(true, false);
  EXPECT_TRUE(expectations.wasReleased("n1"));
  run(true, true);
  EXPECT_FALSE(expectations.wasReleased("n1"));
  run(false, true);
  EXPECT_FALSE(expectations.isHeld("n1", false));
  EXPECT_FALSE(expectations.wasReleased("n1")) << "the watch has caught up";
}

TEST(Expectations, AwaitANewPlaceholderUntilItIsSeenOrHasHadItsTime) {
  const Time now{100s};
  const std::vector<PoolAction> batch{SetPlaceholders{.create = {{"p-0", ""}}}};
  Expectations expectations;
  expectations.beginBatch(batch);
  EXPECT_EQ(expectations.awaitsPlaceholdersUntil(), kNever);
  expectations.endBatch(batch, true, now);
  EXPECT_EQ(expectations.awaitsPlaceholdersUntil(), now + 5s);
  expectations.placeholderSeen("p-0");
  EXPECT_LT(expectations.awaitsPlaceholdersUntil(), now);
}

}  // namespace
}  // namespace trimtab::core
