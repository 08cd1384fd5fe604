#include <nlohmann/json.hpp>

#include "api/names.h"
#include "tests/reconciler/fixture.h"

namespace trimtab::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

constexpr const char* kAnywhere =
    "gpu: {chips: 1}, clusters: ['*'], checkpoint: {path: 'gs://b/c', sizeGiB: 0.1}";

// The member has a cheaper pool, whose nodes have the same names as the local ones.
class Members : public ReconcilerTest {
 protected:
  explicit Members(Tuning tuning = {})
      : ReconcilerTest({.tuning = tuning, .readsLogs = true, .members = {"west"}}) {}

  void SetUp() override {
    ReconcilerTest::SetUp();
    addPool("w", "cluster: west");
    for (const char* name : {"n1", "n2"})
      reconciler.apply(Changed<Node>{{{.name = name, .ready = true},
                                      std::make_shared<Labels>(
                                          Labels{{api::kNodePoolLabel, "w"}, {api::kGpuLabel, "nvidia-l4"}}),
                                      1,
                                      true}},
                       "west");
    reconciler.apply(Changed<Namespace>{{"team"}}, "west");
    mend();
  }

  void addPool(const std::string& name, const std::string& spec) {
    reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(
        test::pool(name, "machineType: g2-standard-8, scaling: Fixed, nodeHourlyUSD: 0.2, " + spec))});
  }
  void cut() { reconciler.apply(ClusterLink{"ClusterUnreachable", "does not answer"}, "west"); }
  void mend(const char* uid = "first") { reconciler.apply(ClusterLink{.uid = uid}, "west"); }
  void wait(Duration length) {
    now += length;
    settle();
  }

  void run(const std::string& job, const std::string& spec = kAnywhere) {
    submit(job, spec);
    settle();
    showPod(job);
    settle();
  }

  void edit(const std::string& name, const std::function<void(api::TrainingJob&)>& change) {
    api::TrainingJob job = reconciler.cluster().jobs().find(name)->job();
    change(job);
    job.meta.resourceVersion = std::to_string(++job.meta.generation);
    reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(job)});
    settle();
  }

  void showDependent(const std::string& owner, bool deleted = false) {
    reconciler.apply(Changed<Dependent>{{owner, "batch/v1", "jobs", {"team", owner + "-1"}}, deleted},
                     "west");
  }
  void listVms(const std::vector<std::string>& names, std::string error = "") {
    CloudView view{.at = now, .error = std::move(error)};
    for (const std::string& name : names) view.instances.push_back({name});
    reconciler.apply(CloudRead{"w-uid", view});
    wait(2min);
  }

  std::string clusterOf(const std::string& job) const {
    return status(job).live() != nullptr ? status(job).live()->placement.cluster : "none";
  }
  bool hasFinalizer(const std::string& job) const {
    return reconciler.cluster().jobs().find(job)->job().meta.hasFinalizer(api::kMembersFinalizer);
  }
  std::string poolCondition(const std::string& pool, const char* type) const {
    const auto* found =
        api::findCondition(reconciler.cluster().pools().at(pool + "-uid").resource().status.conditions, type);
    return found->reason + ": " + found->message;
  }
};

TEST_F(Members, TakeOnlyJobsThatOptIn) {
  run("home", "gpu: {chips: 1}");
  run("away");
  EXPECT_EQ(clusterOf("home"), "local");
  EXPECT_EQ(clusterOf("away"), "west");
  EXPECT_FALSE(hasFinalizer("home"));
  EXPECT_EQ(api::toJson(status("away"))["placement"]["cluster"], "west");
}

TEST_F(Members, KeepNodesOfOneNameApart) {
  for (const char* job : {"a", "b", "c", "d"}) run(job);
  submit("e", kAnywhere);
  settle();
  std::set<std::string> nodes;
  for (const char* job : {"a", "b", "c", "d"})
    nodes.insert(clusterOf(job) + "/" + status(job).live()->nodeNames.at(0));
  EXPECT_THAT(nodes, ElementsAre("local/n1", "local/n2", "west/n1", "west/n2"));
  EXPECT_EQ(clusterOf("e"), "none");
}

TEST_F(Members, GetNothingBeforeTheJobHasItsFinalizer) {
  run("job");
  EXPECT_EQ(actions.at(0), JobAction(SetFinalizer{true}));
  showPod("job", 0, 0);
  settle();
  EXPECT_EQ(status("job").phase, api::Phase::Succeeded);
  EXPECT_FALSE(hasFinalizer("job"));
}

TEST_F(Members, MustHaveTheNamespaceAndTheClaims) {
  ns = "elsewhere";
  submit("lost", "gpu: {chips: 1}, clusters: [west]");
  ns = "team";
  reconciler.apply(Changed<VolumeClaim>{{"team/data"}});
  submit("reader",
         "gpu: {chips: 1}, clusters: [west], template: {spec: {containers: [{name: t}], volumes: [{name: d, "
         "persistentVolumeClaim: {claimName: data}}]}}");
  settle();
  EXPECT_THAT(condition("lost", "Admitted"), HasSubstr("cluster west has no namespace elsewhere; create it"));
  EXPECT_THAT(condition("reader", "Admitted"),
              HasSubstr("in cluster west, PersistentVolumeClaim data does not exist"));
  EXPECT_THAT(actions, IsEmpty());

  reconciler.apply(Changed<Namespace>{{"elsewhere"}}, "west");
  reconciler.apply(Changed<VolumeClaim>{{"team/data"}}, "west");
  settle();
  EXPECT_EQ(clusterOf("lost"), "west");
  EXPECT_EQ(clusterOf("reader"), "west");
}

TEST_F(Members, CannotGrantTheLabelsThatAPoolSelects) {
  api::AcceleratorPool pool = test::pool("w",
                                         "machineType: g2-standard-8, scaling: Fixed, cluster: west, "
                                         "namespaceSelector: {matchLabels: {paid: 'yes'}}");
  pool.meta.resourceVersion = "2";
  reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
  reconciler.apply(Changed<Namespace>{{"team", {{"paid", "yes"}}}}, "west");
  submit("job", "gpu: {chips: 1}, clusters: [west]");
  settle();
  EXPECT_THAT(condition("job", "Admitted"), HasSubstr("namespaceSelector does not admit"));
}

TEST_F(Members, HaveQuotasOfTheirOwn) {
  reconciler.apply(Changed<ResourceQuota>{{"team/q", {{"q", "requests.nvidia.com/gpu", 1, 0}}}}, "west");
  submit("a", kAnywhere);
  submit("b", kAnywhere);
  settle();
  EXPECT_THAT((std::set{clusterOf("a"), clusterOf("b")}), ElementsAre("local", "west"));
}

TEST_F(Members, ThatAreUnknownAreNamed) {
  addPool("nowhere", "cluster: east");
  submit("typo", "gpu: {chips: 1}, clusters: [wset]");
  run("partly", "gpu: {chips: 1}, clusters: [local, wset]");
  EXPECT_THAT(condition("typo", "Admitted"),
              StartsWith("UnknownCluster: cluster wset is not one of the operator's members"));
  EXPECT_EQ(clusterOf("partly"), "local");
  EXPECT_THAT(condition("partly", "ClusterUnavailable"), StartsWith("UnknownCluster: cluster wset"));
  EXPECT_THAT(poolCondition("nowhere", "Ready"), StartsWith("UnknownCluster: cluster east"));
}

TEST_F(Members, OutOfReachBlockTheirOwnJobsForAsLongAsItTakesAndNoOthers) {
  run("stranded");
  cut();
  actions.clear();
  edit("stranded", [](api::TrainingJob& job) { job.spec.clusters = {"local"}; });
  wait(30 * 24h);
  EXPECT_THAT(actions, IsEmpty());
  EXPECT_EQ(status("stranded").attempts.size(), 1);
  EXPECT_THAT(condition("stranded", "Blocked"),
              testing::AllOf(StartsWith("ClusterUnreachable"), HasSubstr("cluster west does not answer"),
                             HasSubstr("tj stranded trimtab.dev/attempt-ended=1")));
  EXPECT_THAT(poolCondition("w", "Ready"), StartsWith("ClusterUnreachable"));
  EXPECT_NEAR(status("stranded").cost.meter.settled.usd(), 30 * 24 * 0.2, 0.01);

  run("newcomer");
  EXPECT_EQ(clusterOf("newcomer"), "local");
}

TEST_F(Members, ThatComeBackGoOnWithTheSameAttempt) {
  run("job");
  cut();
  wait(1h);
  mend();
  settle();
  EXPECT_EQ(condition("job", "Blocked") + condition("job", "ClusterUnavailable"), "");
  EXPECT_EQ(status("job").phase, api::Phase::Running);
  EXPECT_EQ(status("job").attempts.size(), 1);
}

TEST_F(Members, ThatAreRemovedOrReplacedEndNoAttempt) {
  run("job");
  api::TrainingJob stored = reconciler.cluster().jobs().find("job")->job();
  reconciler.apply(Listed<WatchedPod>{}, "west");
  reconciler.apply(Listed<Node>{}, "west");
  mend("second");
  wait(24h);
  EXPECT_THAT(condition("job", "Blocked"), StartsWith("ClusterReplaced"));

  stored.status.live()->placement.cluster = "removed";
  edit("job", [&](api::TrainingJob& job) { job.status = stored.status; });
  wait(24h);
  EXPECT_THAT(condition("job", "Blocked"),
              testing::AllOf(StartsWith("UnknownCluster"), HasSubstr("cluster removed")));
  EXPECT_FALSE(status("job").attempts.back().end);
}

TEST_F(Members, AreLeftOnTheOwnersWordForThatAttemptAlone) {
  run("job");
  edit("job", [](api::TrainingJob& job) { job.vouchedEnd = 2; });
  cut();
  wait(1min);
  EXPECT_EQ(clusterOf("job"), "west");
  EXPECT_THAT(condition("job", "Blocked"), HasSubstr("the annotation is about attempt 2, but attempt 1"));
  EXPECT_THAT(condition("job", "Profiled"), StartsWith("ClusterUnreachable"));
  edit("job", [](api::TrainingJob& job) { job.vouchedEnd = 1; });
  EXPECT_EQ(clusterOf("job"), "local");
  EXPECT_EQ(status("job").failures, 0);

  actions.clear();
  mend();
  settle();
  EXPECT_THAT(actions, testing::Contains(JobAction(StopAttempt{1, {"job-0"}, "west"})));
}

TEST_F(Members, AreLeftWhenTheCloudShowsThatTheVmsAreGone) {
  run("job");
  const std::string node = status("job").live()->nodeNames.at(0);
  listVms({node});
  cut();
  settle();
  listVms({node});
  listVms({}, "HTTP 404");
  EXPECT_EQ(clusterOf("job"), "west");
  listVms({"another"});
  EXPECT_EQ(clusterOf("job"), "local");
  EXPECT_THAT(status("job").attempts.at(0).message, HasSubstr("its cloud shows that the VMs are gone"));
}

TEST_F(Members, AreNotLeftOnTheWordOfACloudThatNeverListedTheirNodes) {
  run("job");
  listVms({"of-another-cluster"});
  cut();
  listVms({"of-another-cluster"});
  listVms({});
  EXPECT_EQ(clusterOf("job"), "west");
}

TEST_F(Members, OutOfReachBlockAJobWhoseStatusIsWiped) {
  run("job");
  cut();
  edit("job", [](api::TrainingJob& job) { job.status = {}; });
  wait(1h);
  EXPECT_THAT(condition("job", "Blocked"), testing::EndsWith("attempt-ended=1"));
  EXPECT_EQ(clusterOf("job"), "none");
  edit("job", [](api::TrainingJob& job) { job.vouchedEnd = 1; });
  ASSERT_EQ(clusterOf("job"), "local");
  EXPECT_EQ(status("job").live()->number, 2);
}

TEST_F(Members, OutOfReachBlockARestoredJobThatMayHaveMovedThere) {
  cut();
  run("job");
  api::TrainingJob restored = reconciler.cluster().jobs().find("job")->job();
  showPod("job", 0, 0);
  submit("job", kAnywhere, true);
  wait(1h);
  restored.meta.uid = "restored";
  restored.meta.created = now;
  reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(restored)});
  wait(1min);
  wait(1h);
  EXPECT_THAT(condition("restored", "Blocked"), StartsWith("ClusterUnreachable: an attempt that the status"));
  mend();
  wait(1min);
  EXPECT_EQ(clusterOf("restored"), "west");
}

TEST_F(Members, ThatAreSlowToAnswerHoldUpNoLocalLogs) {
  run("home", "gpu: {chips: 1}");
  for (const char* name : {"a", "b", "c", "d", "e"}) {
    reconciler.apply(
        Changed<Node>{
            {{.name = name, .ready = true}, reconciler.cluster().in("west").node("n1")->labels, 1, true}},
        "west");
    run(name);
  }
  // No read in the member is ever answered.
  int reads = 0;
  for (int second = 0; second < 600; ++second) {
    settle();
    const auto request = reconciler.logs().takeDue(now);
    if (!request || core::clusterOf(*request) != "local") continue;
    reconciler.logs().complete({"home", std::get<ReadProgress>(*request).ticket}, now);
    ++reads;
  }
  EXPECT_GT(reads, 5);
}

TEST_F(Members, KeepAJobWhoseCheckpointIsOnTheirVolume) {
  run("job", "gpu: {chips: 1}, clusters: ['*'], checkpoint: {path: /c}");
  cut();
  edit("job", [](api::TrainingJob& job) { job.vouchedEnd = 1; });
  EXPECT_EQ(clusterOf("job"), "none");
  EXPECT_THAT(condition("job", "Placed"), HasSubstr("cluster west does not answer"));
  mend();
  showPod("job", 0, 0);
  settle();
  EXPECT_EQ(clusterOf("job"), "west");
}

TEST_F(Members, AreCleanedOfADeletedJobAlsoAfterAnOutage) {
  run("job");
  showDependent("job");
  cut();
  actions.clear();
  edit("job", [&](api::TrainingJob& job) { job.meta.deleted = now; });
  wait(1h);
  EXPECT_THAT(actions, IsEmpty());

  mend();
  settle();
  EXPECT_THAT(actions, testing::Contains(JobAction(StopAttempt{1, {"job-0"}, "west"})));
  EXPECT_THAT(collected, IsEmpty());
  showPod("job", 0, 0);
  settle();
  wait(2s);
  EXPECT_THAT(collected, testing::Contains("job-1"));
  EXPECT_TRUE(hasFinalizer("job"));
  showDependent("job", true);
  settle();
  EXPECT_FALSE(hasFinalizer("job"));
}

TEST_F(Members, AreCleanedOfWhatHasNoOwnerAndOfNothingElse) {
  run("job");
  cut();
  for (const char* owner : {"job", "w-uid", "gone"}) showDependent(owner);
  wait(1min);
  EXPECT_THAT(collected, IsEmpty());
  mend();
  settle();
  EXPECT_THAT(collected, ElementsAre("gone-1"));
}

TEST_F(Members, AreAwaitedByANewLeaderOnlyForTheJobsThatMayUseThem) {
  reconciler.apply(ClusterLink::connecting(), "west");
  submit("away", kAnywhere);
  run("home", "gpu: {chips: 1}");
  EXPECT_EQ(clusterOf("away"), "none");
  EXPECT_THAT(events["away"], IsEmpty());
  mend();
  settle();
  EXPECT_EQ(clusterOf("away"), "west");
}

class DrainingMembers : public Members {
 protected:
  DrainingMembers() : Members({.draining = true}) {}
};

TEST_F(DrainingMembers, AreDrainedOnlyWhenInReachAndClean) {
  submit("job", kAnywhere);
  showDependent("job");
  cut();
  settle();
  EXPECT_THAT(poolCondition("w", "Drained"), StartsWith("Draining: cluster west does not answer"));
  EXPECT_THAT(poolCondition("p", "Drained"), StartsWith("Drained"));
  mend();
  settle();
  wait(2s);
  EXPECT_THAT(collected, testing::Contains("job-1"));
  EXPECT_THAT(poolCondition("w", "Drained"), StartsWith("Draining"));
  showDependent("job", true);
  settle();
  EXPECT_THAT(poolCondition("w", "Drained"), StartsWith("Drained"));
}

}  // namespace
}  // namespace trimtab::core
