// Which servers get the user's Google token. The gcloud here is a script, and every server is on loopback.
#include "cli/google_login.h"

#include <unistd.h>

#include <gmock/gmock.h>

#include "base/files.h"
#include "cli/session.h"
#include "tests/support/resources.h"
#include "tests/support/servers.h"

namespace trimtab::cli {
namespace {

using namespace test;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kManaged = "https://monitoring.googleapis.com/v1/projects/p/location/global/prometheus";

ScriptedServer::Reply answer() { return ScriptedServer::whole(200, R"({"status":"success"})"); }

class GoogleLogin : public testing::Test {
 protected:
  // Its token is "token1" the first time, and then "token2".
  GoogleLogin() {
    setGcloud(
        R"([ "$*" = "auth print-access-token" ] && echo >>"$0.calls" && echo token$(wc -l <"$0.calls"))");
    setenv("PATH", (folder_.path() + ":" + path_).c_str(), 1);
  }
  ~GoogleLogin() override { setenv("PATH", path_.c_str(), 1); }

  void setGcloud(const std::string& script) const { folder_.write("gcloud", "#!/bin/sh\n" + script + "\n"); }

 private:
  TemporaryFolder folder_;
  std::string path_ = environmentVariable("PATH");
};

TEST_F(GoogleLogin, IsUnaskedOnlyForGooglesOwnHost) {
  EXPECT_EQ(googleLoginFor({kManaged}, false).value()->current().value(), "token1");
  for (const char* url :
       {"https://monitoring.googleapis.com.example.invalid/", "http://monitoring.googleapis.com/",
        "https://monitoring.googleapis.com@example.invalid/",
        "https://example.invalid/https://monitoring.googleapis.com/"})
    EXPECT_EQ(googleLoginFor({url}, false).value(), nullptr) << url;
  EXPECT_THAT(errorOf(googleLoginFor({"http://example.invalid"}, true)), HasSubstr("unencrypted"));
}

TEST_F(GoogleLogin, YieldsToOtherCredentials) {
  EXPECT_EQ(googleLoginFor({.url = kManaged, .tokenFile = "file"}, false).value(), nullptr);
  EXPECT_EQ(googleLoginFor({.url = kManaged, .headers = {"Authorization=Bearer x"}}, false).value(), nullptr);
}

TEST_F(GoogleLogin, SaysHowToLogIn) {
  setGcloud("echo no account >&2; exit 1");
  EXPECT_THAT(errorOf(googleLoginFor({kManaged}, false).value()->current()),
              testing::AllOf(HasSubstr("gcloud auth login"), HasSubstr("no account")));
}

TEST_F(GoogleLogin, GoesWhereTheUserAsksAndIsRenewedOnlyWhenRefused) {
  ScriptedServer server({answer(), ScriptedServer::whole(401, ""), answer()});
  const auto prometheus =
      Session({.prometheus = {server.url()}, .googleAuth = true}, {}).prometheus().value();
  EXPECT_TRUE(prometheus.query("up") && prometheus.query("up"));
  EXPECT_THAT(server.requests(3), testing::ElementsAre(HasSubstr("Bearer token1"), HasSubstr("Bearer token1"),
                                                       HasSubstr("Bearer token2")));
}

TEST_F(GoogleLogin, DoesNotFollowTheOperatorsUrl) {
  ScriptedServer server({answer()});
  ScriptedServer cluster({ScriptedServer::whole(
      200, R"({"items":[{"spec":{"template":{"spec":{"containers":[{"args":["--prometheus-url=)" +
               server.url() + R"("]}]}}}}]})")});
  EXPECT_THAT(errorOf(Session({.googleAuth = true}, {cluster.url()}).prometheus()),
              HasSubstr("--prometheus-url"));
  EXPECT_TRUE(Session({}, {cluster.url()}).prometheus().value().query("up"));
  EXPECT_THAT(server.requests(1).front(), Not(HasSubstr("Bearer")));
}

TEST(TokenFile, MayBeAPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ASSERT_EQ(write(ends[1], "piped\n", 6), 6);
  close(ends[1]);
  const auto secret = http::secretInFile("/dev/fd/" + std::to_string(ends[0]));
  for (int query = 0; query < 2; ++query) EXPECT_EQ(secret->current().value_or(""), "piped");
  close(ends[0]);
}

}  // namespace
}  // namespace trimtab::cli
