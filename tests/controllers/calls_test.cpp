#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "api/names.h"
#include "controllers/dry_run_cache.h"
#include "controllers/pool_calls.h"
#include "core/reconciler/objects.h"
#include "metrics/sources.h"
#include "tests/support/resources.h"
#include "tests/support/servers.h"

namespace trimtab::controllers {
namespace {

using testing::HasSubstr;

constexpr Time kNow{1'800'000'000s};

TEST(DryRunCache, ServeASweepForAMomentAndNoOtherPod) {
  const auto keyOf = [](const std::string& fields, const char* ns = "a") {
    api::TrainingJob job =
        test::job("gpu: {chips: 1}, template: {spec: {containers: [{name: t, image: i, " + fields + "}]}}");
    job.meta.ns = ns;
    return DryRunCache::keyOf(job, {.pool = "p", .accelerator = "nvidia-l4", .chips = 1});
  };
  DryRunCache passed;
  passed.add(keyOf("args: [a]"), {.cpus = 2}, kNow);
  EXPECT_EQ(passed.find(keyOf("args: [b]"), kNow), api::Requests{.cpus = 2});
  EXPECT_FALSE(passed.find(keyOf("args: [a]", "b"), kNow));
  EXPECT_FALSE(passed.find(keyOf("securityContext: {privileged: true}"), kNow));
  EXPECT_FALSE(passed.find(keyOf("args: [a]"), kNow + 10s));
}

class UntouchableCloud final : public google::Cloud {
  Result<std::vector<api::NodePoolFacts>> list() override { return fail("not here"); }
  Result<google::NodePool> describe(const google::PoolId&) override { return google::NodePool{}; }
  Result<> grow(const google::PoolId&, const std::string&, int) override { return {}; }
  Result<api::CapacityAdvice> advise(const google::SpotQuestion&) override { return fail("not here"); }
  Result<> remove(const google::PoolId&, const std::vector<std::string>&) override {
    ADD_FAILURE() << "a busy node was removed";
    return {};
  }
};

TEST(Removal, IsCalledOffByAPodThatTheWatchHasNotShownYet) {
  using Server = test::ScriptedServer;
  const auto retiring = Server::whole(
      200, R"({"metadata":{"annotations":{"trimtab.dev/retiring":"true"}},"spec":{"unschedulable":true}})");
  Server server({retiring, Server::whole(200, R"({"items":[{"metadata":{"name":"late"}}]})"), retiring,
                 Server::whole(200, "{}")});
  kube::Client client({server.url()});
  UntouchableCloud cloud;
  const PlaceholderOptions options;
  EXPECT_TRUE((PoolCalls{client, &cloud, options}(core::RemoveNodes{{"n1"}})));
  EXPECT_THAT(server.requests(4)[1], HasSubstr("fieldSelector=spec.nodeName%3Dn1"));
  EXPECT_THAT(server.requests(4)[3], HasSubstr("PATCH /api/v1/nodes/n1"));
}

Json withHold(Json node, bool held) {
  if (const Json patch = holdPatch(node, {.held = held, .shielded = held}); !patch.is_null())
    node.merge_patch(patch);
  return node;
}

Json nodeAnnotated(const Labels& annotations) {
  return {{"metadata", {{"annotations", annotations}}}, {"spec", {{"taints", Json::array()}}}};
}

TEST(Hold, StopsScaleDownUntilItIsLifted) {
  const Json held = withHold(nodeAnnotated({}), true);
  EXPECT_EQ(textAt(held, {"metadata", "annotations", "cluster-autoscaler.kubernetes.io/scale-down-disabled"}),
            "true");
  EXPECT_TRUE(core::parseNode(held).view.held);
  EXPECT_FALSE(core::parseNode(held).view.keep);
  EXPECT_TRUE(holdPatch(held, {.held = true, .shielded = true}).is_null());
  EXPECT_EQ(withHold(held, false), nodeAnnotated({}));

  Json untainted = held;
  untainted["spec"]["taints"] = Json::array();
  EXPECT_EQ(withHold(untainted, false), nodeAnnotated({}));
}

TEST(Hold, LeavesSomeoneElsesAnnotationAgainstScaleDown) {
  const Json kept = nodeAnnotated({{"cluster-autoscaler.kubernetes.io/scale-down-disabled", "true"}});
  const Json held = withHold(kept, true);
  EXPECT_TRUE(core::parseNode(held).view.held);
  EXPECT_TRUE(core::parseNode(held).view.keep);
  EXPECT_EQ(withHold(held, false), kept);
}

TEST(Observing, KnowsATrainersPodByItsNameAlone) {
  EXPECT_TRUE(api::isAttemptPodName(api::batchJobName({.name = "8b.run", .uid = "u"}, 12, 1) + "-3-x7k2p"));
  EXPECT_FALSE(api::isAttemptPodName("nvidia-dcgm-exporter-5f7d8c9b-x7k2p"));
}

}  // namespace
}  // namespace trimtab::controllers
