#include "cloud/gke.h"

#include <gmock/gmock.h>

#include "tests/support/resources.h"
#include "tests/support/servers.h"

namespace trimtab::cloud {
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
    for (const net::Request& request : http->requests) {
      EXPECT_EQ(request.headers.at("authorization"), "Bearer token");
      if (request.method == "POST" && request.target.find("/list") == std::string::npos)
        found.push_back(request.target + " " + request.body);
    }
    return found;
  }

  std::map<std::string, net::Response> replies{
      {kPool, {.body = "{" + kGroups + "}"}},
      {kGroup, {.body = R"({"targetSize":2})"}},
      {kGroup + "/listManagedInstances",
       {.body =
            R"({"nextPageToken":"t","managedInstances":[{"name":"a","instanceStatus":"RUNNING","lastAttempt":{"errors":{"errors":[{"code":"OLD"}]}}}]})"}},
      {kGroup + "/listManagedInstances?pageToken=t",
       {.body =
            R"({"managedInstances":[{"instance":"zones/z/instances/b","lastAttempt":{"errors":{"errors":[{"code":"QUOTA","message":"none left"}]}}}]})"}}};
  std::shared_ptr<test::RecordingClient> http =
      std::make_shared<test::RecordingClient>([this](const net::Request& request) {
        return replies.contains(request.target)
                   ? replies.at(request.target)
                   : net::Response{.body = R"({"name":"op","status":"RUNNING"})"};
      });
  std::unique_ptr<Cloud> gke =
      connectToGke({"projects/p/locations/l/clusters/c", http, http, [] { return std::string("token"); }})
          .value();
};

TEST_F(GkeTest, ReadsErrorsFromInstancesThatHaveNotStarted) {
  const NodePool pool = gke->describe({"n"}).value();
  ASSERT_EQ(pool.instances.size(), 2);
  EXPECT_EQ(pool.instances[0].error, "");
  EXPECT_EQ(pool.instances[1].name, "b");
  EXPECT_EQ(pool.instances[1].error, "QUOTA: none left");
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

}  // namespace
}  // namespace trimtab::cloud
