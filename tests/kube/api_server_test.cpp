// The client against the sandbox's real API server.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/files.h"
#include "clients/kube/events.h"
#include "clients/kube/informer.h"
#include "clients/kube/lease.h"
#include "tests/support/resources.h"
#include "tests/support/servers.h"

namespace trimtab::kube {
namespace {

class ApiServer : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    folder = std::make_unique<test::TemporaryFolder>();
    started = sandbox({"up"});
  }
  static void TearDownTestSuite() {
    EXPECT_TRUE(sandbox({"down"}));
    folder.reset();
  }
  // Here, since a failure in SetUpTestSuite only skips the tests.
  void SetUp() override { ASSERT_EQ(test::errorOf(started), "no error"); }

  static Result<> sandbox(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), TRIMTAB_BIN "/trimtab-sandbox");
    arguments.push_back("--dir=" + folder->path());
    return outcomeOf(runProcess({arguments}, 4min));
  }
  static Config admin() { return loadKubeconfig(folder->path() + "/kubeconfig").value(); }

  static inline std::unique_ptr<test::TemporaryFolder> folder;
  static inline Result<> started;
};

TEST_F(ApiServer, AcceptsInClusterCredentialsAndLimitsThemToTheChartsRoles) {
  const test::TemporaryFolder account;
  account.write("ca.crt", admin().authority);
  account.write("token", readFile(folder->path() + "/pki/operator.token").value());
  account.write("namespace", "trimtab-system");
  setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1", 1);
  setenv("KUBERNETES_SERVICE_PORT", admin().server.substr(admin().server.rfind(':') + 1).c_str(), 1);
  Client client(loadInCluster(account.path()).value());
  EXPECT_TRUE(client.get(pathOf("v1", "nodes")));
  EXPECT_TRUE(client.get(pathOf("v1", "secrets")).failedWith(403));
}

// The address is IPv4's loopback in IPv6's notation, so it reaches the server but is not in its certificate.
TEST_F(ApiServer, IsReachedAtAnIpv6AddressUnderItsTlsServerName) {
  Json config = parseJson(readFile(folder->path() + "/kubeconfig").value()).value();
  Json& cluster = config["clusters"][0]["cluster"];
  cluster["server"] = "https://[::ffff:127.0.0.1]" + admin().server.substr(admin().server.rfind(':'));
  const auto readNodes = [&](const char* name) {
    cluster["tls-server-name"] = name;
    return Client(loadKubeconfig(folder->write("renamed", dumpJson(config))).value())
        .get(pathOf("v1", "nodes"));
  };
  EXPECT_EQ(test::errorOf(readNodes("127.0.0.1")), "no error");
  EXPECT_THAT(test::errorOf(readNodes("other.test")), testing::HasSubstr("handshake"));
}

TEST_F(ApiServer, KeepsACacheTrueAcrossPagesAndARestart) {
  Client client(admin(), {.pageSize = 2});
  const auto create = [&](const std::string& name) {
    return client
        .create(pathOf("v1", "configmaps", "default"),
                {{"metadata", {{"name", name}, {"labels", {{"test", "cache"}}}}}})
        .value();
  };
  const Json first = create("a");
  for (const char* name : {"b", "c", "d", "e"}) create(name);

  Mailbox mailbox;
  const Informer<std::string> cache(
      client, withParameter(pathOf("v1", "configmaps", "default"), "labelSelector", "test=cache"), mailbox,
      [](const Json& object) { return textAt(object, {"metadata", "name"}); }, {}, {.maxBackoff = 1s});
  const auto comesToHold = [&](std::size_t size) {
    for (const Time end = currentTime() + 1min; cache.items().size() != size && currentTime() < end;)
      mailbox.runPending(end, {});
    return cache.items().size() == size;
  };
  EXPECT_TRUE(comesToHold(5));
  ASSERT_TRUE(sandbox({"stop", "apiserver"}) && sandbox({"start", "apiserver"}));
  EXPECT_TRUE(client.remove(pathOf("v1", "configmaps", "default", "a"), "another-uid").failedWith(409));
  EXPECT_TRUE(client.remove(pathOf("v1", "configmaps", "default", "a"), textAt(first, {"metadata", "uid"})));
  EXPECT_TRUE(comesToHold(4));
}

TEST_F(ApiServer, TakesAnEventAboutAnObjectWithTheLongestName) {
  Client client(admin());
  const std::string name = std::string(199, 'a') + "." + std::string(53, 'b');
  EXPECT_EQ(test::errorOf(recordEvent(client, {"v1", "Pod", "default", name, "uid"}, "test", true, "Reason",
                                      std::string(5000, 'x'))),
            "no error");
}

TEST_F(ApiServer, GivesALeaseToOneAtATimeAndPassesItOnWhenItsHolderFallsSilent) {
  Lease first(admin(), {"default", "silent", "first", 3s});
  Lease second(admin(), {"default", "silent", "second", 3s});
  const std::stop_source oneTry;
  oneTry.request_stop();
  ASSERT_TRUE(first.acquire({}));
  EXPECT_FALSE(second.acquire(oneTry.get_token()));
  EXPECT_TRUE(second.acquire({}));
  EXPECT_FALSE(first.hold({}));
}

TEST_F(ApiServer, PassesOnAReleasedLeaseAtOnce) {
  Lease first(admin(), {"default", "released", "first", 1h});
  Lease second(admin(), {"default", "released", "second", 1h});
  const std::stop_source oneTry;
  oneTry.request_stop();
  ASSERT_TRUE(first.acquire({}));
  first.release();
  EXPECT_TRUE(second.acquire(oneTry.get_token()));
}

}  // namespace
}  // namespace trimtab::kube
