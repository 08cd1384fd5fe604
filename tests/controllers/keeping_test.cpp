// What the deciding thread keeps between passes.
#include <gmock/gmock.h>

#include "base/clock.h"
#include "controllers/jobs.h"
#include "controllers/pacer.h"
#include "controllers/passed_pods.h"
#include "controllers/pods.h"
#include "tests/support/resources.h"
#include "tests/support/servers.h"

namespace trimtab::controllers {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr Time kNow{1'800'000'000s};

JobEntry& add(Jobs& jobs, const std::string& name, const std::string& space = "a",
              const std::string& more = "") {
  api::TrainingJob job = test::job("gpu: {chips: 1}" + more);
  job.meta = {.name = name, .space = space, .uid = name};
  JobEntry& entry = jobs.add(name);
  entry.tracked.watched(std::make_shared<api::TrainingJob>(job));
  entry.tracked.catchUp();
  return entry;
}

TEST(Jobs, AreDueOnceAtTheirEarliestTimeAndNeverWhileBusyOrGone) {
  Jobs jobs;
  JobEntry& early = add(jobs, "early");
  JobEntry& busy = add(jobs, "busy");
  JobEntry& gone = add(jobs, "gone");
  for (const Duration later : {5s, 1s, 9s}) jobs.wake(early, kNow + later);
  busy.tracked.beginBatch();
  jobs.wake(busy);
  jobs.wake(gone);
  jobs.remove(gone);
  EXPECT_THAT(jobs.takeDue(kNow, 9), IsEmpty());
  JobEntry& urgent = add(jobs, "urgent");
  jobs.wake(urgent);
  EXPECT_THAT(jobs.takeDue(kNow + 1s, 0), ElementsAre(&urgent));
  EXPECT_THAT(jobs.takeDue(kNow + 1s, 1), ElementsAre(&early));
  EXPECT_EQ(jobs.nextDue(), kNever);

  busy.tracked.endBatch(false, {}, kNow);
  jobs.wake(busy);
  EXPECT_EQ(jobs.nextDue(), busy.tracked.retryAt());
}

TEST(Jobs, ShareABucketAcrossNamespacesAndALocalPathOnlyWithinOne) {
  Jobs jobs;
  const std::string bucket = ", checkpoint: {path: 'gs://b/run'}";
  const std::string local = ", checkpoint: {path: /c}";
  const std::array entries{&add(jobs, "one", "a", bucket), &add(jobs, "two", "b", bucket),
                           &add(jobs, "three", "a", local), &add(jobs, "four", "a", local),
                           &add(jobs, "five", "b", local)};
  jobs.findSharedCheckpoints();
  std::vector<std::string> said;
  std::ranges::transform(entries, std::back_inserter(said), &JobEntry::sharesCheckpointWith);
  EXPECT_THAT(said, ElementsAre("a job in another namespace", "a job in another namespace", "job four",
                                "job three", ""));
}

TEST(Pacer, AllowsAFewPassesInARowAndThenATenthOfTheTime) {
  Pacer pacer;
  Time now = kNow;
  const auto pass = [&] {
    pacer.note(Lag::Misleading);
    now = std::max(now, pacer.dueAt()) + 50ms;
    pacer.begin();
    pacer.spent(50ms, now);
  };
  for (int count = 0; count < 4; ++count) pass();
  EXPECT_EQ(now, kNow + 200ms);
  EXPECT_EQ(pacer.dueAt(), kNever);
  for (int count = 0; count < 10; ++count) pass();
  const Time before = now;
  pass();
  EXPECT_EQ(now - before, 500ms);
  pacer.note(Lag::Slight);
  EXPECT_EQ(pacer.dueAt(), now + 2s);
}

TEST(PassedPods, ServeASweepForAMomentAndNoOtherPod) {
  const auto keyOf = [](const std::string& fields, const char* space = "a") {
    api::TrainingJob job =
        test::job("gpu: {chips: 1}, template: {spec: {containers: [{name: t, image: i, " + fields + "}]}}");
    job.meta.space = space;
    return PassedPods::keyOf(job, {.pool = "p", .accelerator = "nvidia-l4", .chips = 1});
  };
  PassedPods passed;
  passed.add(keyOf("args: [a]"), {.cpus = 2}, kNow);
  EXPECT_EQ(passed.find(keyOf("args: [b]"), kNow), api::Requests{.cpus = 2});
  EXPECT_FALSE(passed.find(keyOf("args: [a]", "b"), kNow));
  EXPECT_FALSE(passed.find(keyOf("securityContext: {privileged: true}"), kNow));
  EXPECT_FALSE(passed.find(keyOf("args: [a]"), kNow + 10s));
}

TEST(Pods, ForgetWhatANewListLacksAndSayNothingOfWhatIsUnchanged) {
  using Server = test::ScriptedServer;
  const auto list = [](const std::string& items) {
    return Server::whole(200, R"({"metadata":{"resourceVersion":"1"},"items":[)" + items + "]}");
  };
  const std::string other = R"({"metadata":{"namespace":"a","name":"web"},"spec":{"nodeName":"n"}})";
  const std::string own = R"({"metadata":{"namespace":"a","name":"j-0","labels":{"trimtab.dev/job":"j",
                              "trimtab.dev/job-uid":"u"}},"spec":{"nodeName":"n"}})";
  Server server({list(other + "," + own), Server::whole(410, "{}"), list(other)});
  kube::Client client({server.url()});
  Mailbox mailbox;
  std::vector<std::string> changes;
  const Pods pods(client, mailbox, [&](const Tenant* before, const Tenant* after) {
    const Tenant& tenant = after != nullptr ? *after : *before;
    changes.push_back(std::string(after != nullptr ? "+" : "-") + (tenant.own ? "own" : "other"));
  });
  server.requests(4);
  mailbox.runPending(currentTime(), {});
  EXPECT_THAT(changes, ElementsAre("+own", "+other", "-own"));
  EXPECT_EQ(pods.on("n").size(), 1);
  EXPECT_THAT(pods.ofJob({.name = "j", .space = "a"}), IsEmpty());
  EXPECT_TRUE(pods.isOrdinary({"a", "web"}));
}

}  // namespace
}  // namespace trimtab::controllers
