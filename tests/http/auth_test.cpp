#include "clients/http/auth.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/resources.h"
#include "tests/support/servers.h"

namespace trimtab::http {
namespace {

using test::RecordingClient;

class WorkloadIdentity : public testing::Test {
 protected:
  Time now{1'800'000'000s};
  int status = 200;
  std::shared_ptr<RecordingClient> metadata =
      std::make_shared<RecordingClient>([this](const Request& request) {
        EXPECT_EQ(request.headers.at("metadata-flavor"), "Google");
        return Response{
            status,
            {},
            fmt::format(R"({{"access_token":"token-{}","expires_in":3600}})", metadata->requests.size())};
      });
  std::shared_ptr<Secret> token = workloadIdentityToken(metadata, {}, [this] { return now; });
};

TEST_F(WorkloadIdentity, KeepsATokenUntilShortlyBeforeItExpires) {
  EXPECT_EQ(token->current().value(), "token-1");
  now += 56min;
  EXPECT_EQ(token->current().value(), "token-1");
  now += 1min;
  EXPECT_EQ(token->current().value(), "token-2");
}

TEST_F(WorkloadIdentity, OutlastsAnOutageWhileItsTokenHolds) {
  ASSERT_TRUE(token->current());
  status = 500;
  now += 59min;
  EXPECT_EQ(token->current().value(), "token-1");
  now += 1min;
  EXPECT_THAT(test::errorOf(token->current()),
              testing::AllOf(testing::HasSubstr("HTTP 500"), Not(testing::HasSubstr("token-"))));
}

TEST_F(WorkloadIdentity, IsRenewedOnceWhenRefusedAndIsNotInTheRefusal) {
  const auto server = std::make_shared<RecordingClient>([](const Request& request) {
    return Response{401, {}, "bad: " + request.headers.at("authorization")};
  });
  EXPECT_EQ(authorized(server, {token})->send({}, {})->body, "bad: Bearer ***");
  ASSERT_EQ(server->requests.size(), 2);
  EXPECT_EQ(server->requests[1].headers.at("authorization"), "Bearer token-2");
}

TEST(SecretInFile, FollowsTheFileAndCannotAddAHeader) {
  const test::TemporaryFolder folder;
  const auto secret = secretInFile(folder.write("token", "first\r\n"));
  EXPECT_EQ(secret->current().value(), "first");
  folder.write("token", "second\nx-admin: true");
  EXPECT_THAT(test::errorOf(secret->current()),
              testing::EndsWith("must hold one line, with the secret alone"));
}

}  // namespace
}  // namespace trimtab::http
