#include "clients/google/gke.h"

#include <gmock/gmock.h>

#include "clients/google/billing.h"
#include "tests/support/resources.h"
#include "tests/support/servers.h"

namespace trimtab::google {
namespace {

using test::errorOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string kPool = "/v1/projects/p/locations/l/clusters/c/nodePools/n";
const std::string kGroup = "/compute/v1/projects/p/zones/z/instanceGroupManagers/g";
const std::string kGroups =
    R"("instanceGroupUrls":["https://www.googleapis.com/compute/v1/projects/p/zones/z/instanceGroupManagers/g"])";

class GkeTest : public testing::Test {
 protected:
  // The requests that would change something.
  std::vector<std::string> changes() const {
    std::vector<std::string> found;
    for (const http::Request& request : http->requests) {
      if (request.method == "POST" && request.target.find("/list") == std::string::npos)
        found.push_back(request.target + " " + request.body);
    }
    return found;
  }

  std::map<std::string, http::Response> replies{
      {kPool, {.body = "{" + kGroups + "}"}},
      {kGroup, {.body = R"({"targetSize":2})"}},
      {kGroup + "/listManagedInstances",
       {.body =
            R"({"nextPageToken":"t","managedInstances":[{"name":"a","instanceStatus":"RUNNING","lastAttempt":{"errors":{"errors":[{"code":"OLD"}]}}}]})"}},
      {kGroup + "/listManagedInstances?pageToken=t",
       {.body =
            R"({"managedInstances":[{"instance":"zones/z/instances/b","lastAttempt":{"errors":{"errors":[{"code":"QUOTA","message":"none left"}]}}}]})"}}};
  std::shared_ptr<test::RecordingClient> http =
      std::make_shared<test::RecordingClient>([this](const http::Request& request) {
        return replies.contains(request.target)
                   ? replies.at(request.target)
                   : http::Response{.body = R"({"name":"op","status":"RUNNING"})"};
      });
  bool leads = true;
  std::unique_ptr<Cloud> gke =
      connectToGke({"projects/p/locations/l/clusters/c", http, http, [this] { return leads; }}).value();
};

TEST_F(GkeTest, ReadsErrorsFromInstancesThatHaveNotStarted) {
  const NodePool pool = gke->describe({"n"}).value();
  ASSERT_EQ(pool.instances.size(), 2);
  EXPECT_EQ(pool.instances[0].error, "");
  EXPECT_EQ(pool.instances[1].name, "b");
  EXPECT_EQ(pool.instances[1].error, "QUOTA: none left");
}

TEST_F(GkeTest, AsksForCapacityAdviceAndNeedsAnObtainabilityInTheReply) {
  const std::string target = "/compute/beta/projects/p/regions/r/advice/capacity";
  EXPECT_THAT(errorOf(gke->advise({"a3-highgpu-8g", "r"})), HasSubstr("no obtainability"));
  replies[target].body = R"({"recommendations":[{"scores":{"obtainability":0.4,"estimatedUptime":"600s"}}]})";
  EXPECT_EQ(gke->advise({"a3-highgpu-8g", "r", {"r-a"}}).value(), (api::CapacityAdvice{0.4, 600}));
  EXPECT_THAT(changes().back(), testing::AllOf(HasSubstr(R"("machineTypes":["a3-highgpu-8g"])"),
                                               HasSubstr(R"("zones":[{"zone":"zones/r-a"}])")));
}

TEST_F(GkeTest, GrowsOneZoneAndNeverShrinksBySize) {
  EXPECT_TRUE(gke->grow({"n"}, "z", 1) && gke->grow({"n"}, "z", 3));
  EXPECT_THAT(changes(), ElementsAre(kGroup + "/resize?size=3 "));
}

TEST_F(GkeTest, DeletesExactlyTheNamedInstances) {
  EXPECT_TRUE(gke->remove({"n"}, {"b", "of-another-pool"}));
  EXPECT_THAT(
      changes(),
      ElementsAre(
          kGroup +
          R"(/deleteInstances {"instances":["zones/z/instances/b"],"skipInstancesOnValidationError":true})"));
}

TEST_F(GkeTest, SizesASliceOnlyAsAWhole) {
  EXPECT_THAT(errorOf(gke->remove({"n", true}, {"a"})), HasSubstr("host b"));
  EXPECT_TRUE(gke->remove({"n", true}, {"a", "b"}) && gke->grow({"n", true}, "z", 4));
  EXPECT_THAT(changes(),
              ElementsAre(kPool + R"(:setSize {"nodeCount":0})", kPool + R"(:setSize {"nodeCount":4})"));
}

TEST_F(GkeTest, NeverResizesAPoolThatHasAutoscalingOn) {
  replies[kPool].body = R"({"autoscaling":{"enabled":true},)" + kGroups + "}";
  EXPECT_FALSE(gke->grow({"n"}, "z", 3));
  EXPECT_FALSE(gke->remove({"n"}, {"a"}));
  EXPECT_THAT(changes(), IsEmpty());
}

TEST_F(GkeTest, FollowsAnOperationAndReportsItsFailureOnce) {
  ASSERT_TRUE(gke->grow({"n", true}, "z", 4));
  EXPECT_TRUE(gke->describe({"n"})->busy);
  replies["/v1/projects/p/locations/l/operations/op"].body =
      R"({"status":"DONE","error":{"message":"[GCE_STOCKOUT]"}})";
  EXPECT_EQ(gke->describe({"n"})->refusal, "[GCE_STOCKOUT]");
  EXPECT_EQ(gke->describe({"n"})->refusal, "");
}

TEST_F(GkeTest, CarriesOnWithoutTheRightToReadOperations) {
  ASSERT_TRUE(gke->grow({"n", true}, "z", 4));
  replies["/v1/projects/p/locations/l/operations/op"] = {.status = 403, .body = "{}"};
  EXPECT_FALSE(gke->describe({"n"}).value().busy);
}

TEST_F(GkeTest, TakesAnotherOperationAsBusyAndNotAsARefusal) {
  replies[kPool + ":setSize"] = {
      .status = 400, .body = R"({"error":{"details":[{"reason":"CLUSTER_ALREADY_HAS_OPERATION"}]}})"};
  EXPECT_TRUE(gke->grow({"n", true}, "z", 4));
  EXPECT_TRUE(gke->describe({"n"})->busy);
  replies[kPool + ":setSize"] = {.status = 403, .body = R"({"error":{"message":"no permission"}})"};
  EXPECT_EQ(errorOf(gke->grow({"n", true}, "z", 4)), "HTTP 403: no permission");
}

TEST_F(GkeTest, ChangesNothingOnceTheLeadIsLost) {
  leads = false;
  EXPECT_FALSE(gke->grow({"n"}, "z", 3) || gke->remove({"n"}, {"a"}));
  EXPECT_THAT(changes(), IsEmpty());
}

TEST_F(GkeTest, TakesOverAnOperationThatAnEarlierLeaderBegan) {
  replies["/v1/projects/p/locations/l/operations"].body = R"({"operations":[
      {"name":"other","status":"RUNNING","targetLink":"https://g/v1/projects/7/zones/l/clusters/d/nodePools/n"},
      {"name":"old","status":"RUNNING","operationType":"SET_NODE_POOL_SIZE","targetLink":"https://g/v1/projects/7/zones/l/clusters/c/nodePools/n"}]})";
  EXPECT_TRUE(gke->describe({"n", true})->busy);
  replies["/v1/projects/p/locations/l/operations/old"].body = R"({"status":"DONE","error":{"message":"no"}})";
  EXPECT_EQ(gke->describe({"n", true})->refusal, "no");
}

TEST_F(GkeTest, ListsPoolsWithTheirLimitsOverAllZones) {
  replies["/v1/projects/p/locations/l/clusters/c/nodePools"].body = R"({"nodePools":[
      {"name":"a","locations":["us-central1-a","us-central1-ai1a"],"autoscaling":{"enabled":true,"maxNodeCount":4},
       "config":{"preemptible":true,"accelerators":[{"acceleratorType":"nvidia-tesla-t4","acceleratorCount":"2"}],
                 "taints":[{"key":"k","value":"v","effect":"NO_EXECUTE"},{"key":"soft","effect":"PREFER_NO_SCHEDULE"}]}},
      {"name":"b","config":{"accelerators":[{"gpuPartitionSize":"1g.5gb"}]}}]})";
  const auto pools = gke->list().value();
  EXPECT_EQ(std::tie(pools[0].region, pools[0].chipsPerNode, pools[0].maxNodes),
            std::tuple("us-central1", 2, 8));
  EXPECT_EQ(pools[0].provisioning, api::Provisioning::Preemptible);
  EXPECT_THAT(pools[0].taints, ElementsAre(api::Taint{"k", "v", "NoExecute"}));
  EXPECT_THAT(pools[1].unsupported, HasSubstr("partitioned"));
  EXPECT_EQ(pools[0].maxNodesPerZone, 4);
}

TEST_F(GkeTest, RecognisesFlexStartAndLimitsThatAreNotPerZone) {
  replies["/v1/projects/p/locations/l/clusters/c/nodePools"].body = R"({"nodePools":[
      {"name":"a","locations":["r-a","r-b"],"autoscaling":{"enabled":true,"totalMaxNodeCount":4},
       "config":{"flexStart":true,"maxRunDuration":"86400s"}},
      {"name":"b","queuedProvisioning":{"enabled":true}}]})";
  const auto pools = gke->list().value();
  EXPECT_EQ(std::tie(pools[0].provisioning, pools[0].queued, pools[0].maxRunDuration),
            std::tuple(api::Provisioning::FlexStart, false, 24h));
  EXPECT_FALSE(pools[0].maxNodesPerZone);
  EXPECT_EQ(std::tie(pools[1].provisioning, pools[1].queued, pools[1].unsupported),
            std::tuple(api::Provisioning::FlexStart, true, ""));
}

TEST_F(GkeTest, GivesUpOnAListThatNeverEnds) {
  replies[kGroup + "/listManagedInstances?pageToken=t"].body = R"({"nextPageToken":"t"})";
  EXPECT_THAT(errorOf(gke->describe({"n"})), HasSubstr("more than 200 pages"));
}

TEST(Billing, KeepsTheExactSkusAskedForFromEveryPage) {
  const auto sku = [](const std::string& description) {
    return R"({"description":")" + description +
           R"(","serviceRegions":["us-east5"],"pricingInfo":[{"pricingExpression":
        {"usageUnit":"h","tieredRates":[{"unitPrice":{"units":"2","nanos":700000000}}]}}]})";
  };
  test::RecordingClient billing([&](const http::Request& request) {
    return http::Response{.body = request.target.ends_with("pageToken=next")
                                      ? R"({"skus":[)" + sku("TpuV6e running in Columbus") + "]}"
                                      : R"({"nextPageToken":"next","skus":[)" +
                                            sku("Capacity Optimized TpuV5p running in Columbus") + "]}"};
  });
  EXPECT_EQ(readSkuPrices(billing, {"TpuV6e", "TpuV5p"}, {}).value(),
            (SkuPrices{{{"us-east5", "TpuV6e"}, 2.7}}));
}

}  // namespace
}  // namespace trimtab::google
