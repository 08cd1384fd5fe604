#include "clients/http/http.h"

#include <gmock/gmock.h>

#include "base/files.h"
#include "base/process.h"
#include "clients/http/default_bundle.h"
#include "clients/http/encoding.h"
#include "clients/http/ports.h"
#include "tests/support/resources.h"
#include "tests/support/servers.h"

namespace trimtab::http {
namespace {

using test::errorOf;
using test::ScriptedServer;
using testing::HasSubstr;

// Self-signed, so it is its own authority.
Tls identityFor(const std::string& address) {
  const test::TemporaryFolder folder;
  EXPECT_TRUE(runProcess({.arguments = {"openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
                                        "ec_paramgen_curve:P-256", "-subj", "/CN=test", "-addext",
                                        "subjectAltName=IP:" + address, "-keyout", "key", "-out", "crt"},
                          .directory = folder.path()},
                         30s));
  return {"", readFile(folder.path() + "/crt").value(), readFile(folder.path() + "/key").value()};
}

bool canTalk(const Tls& server, const Tls& client) {
  const std::string url = "https://127.0.0.1:" + std::to_string(freeLoopbackPort().value());
  const auto serving = serve(url, [](const Request&) { return Response{}; }, server);
  EXPECT_TRUE(serving);
  return connect(url, client).value()->send({.target = "/"}, {}).has_value();
}

TEST(Http, CarriesARequestAndItsReplyWhole) {
  const std::string url = "http://127.0.0.1:" + std::to_string(freeLoopbackPort().value());
  const auto server = serve(url, [](const Request& request) {
    return Response{418,
                    {{"x-seen", request.method + " " + parameter(request.target, "q") + " " +
                                    request.headers.at("x-sent")}},
                    request.body};
  });
  const std::string body(3'000'000, 'x');
  const Response response = connect(url)
                                .value()
                                ->send({"POST", "/a?q=" + escape("a&b=c d/é"), {{"X-Sent", "1"}}, body}, {})
                                .value();
  EXPECT_EQ(response.status, 418);
  EXPECT_EQ(response.headers.at("x-seen"), "POST a&b=c d/é 1");
  EXPECT_TRUE(response.body == body);
}

TEST(Tls, TrustsOnlyTheGivenAuthorityAndTheRightName) {
  const Tls server = identityFor("127.0.0.1");
  const Tls misnamed = identityFor("127.0.0.2");
  EXPECT_TRUE(canTalk(server, {server.certificate}));
  EXPECT_FALSE(canTalk(server, {}));
  EXPECT_FALSE(canTalk(server, {misnamed.certificate}));
  EXPECT_FALSE(canTalk(misnamed, {misnamed.certificate}));
}

TEST(Tls, PresentsAClientCertificate) {
  const Tls client = identityFor("127.0.0.1");
  Tls server = identityFor("127.0.0.1");
  server.authority = client.certificate;
  EXPECT_TRUE(canTalk(server, {server.certificate, client.certificate, client.key}));
  EXPECT_FALSE(canTalk(server, {server.certificate}));
}

TEST(Http, RefusesBadSettingsAtOnce) {
  EXPECT_THAT(errorOf(connect("127.0.0.1:9090")), HasSubstr("is not a URL"));
  EXPECT_THAT(errorOf(connect("https://127.0.0.1", {"not a certificate"})), HasSubstr("PEM"));
}

TEST(Http, GivesUpOnSilenceAndOnAReplyThatIsCutOff) {
  ScriptedServer server(
      {ScriptedServer::stream({"half"}, true), {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"}});
  const auto client = connect(server.url()).value();
  EXPECT_THAT(errorOf(client->send({.target = "/"}, {.silence = 200ms})), HasSubstr("silent for 200ms"));
  EXPECT_FALSE(client->send({.target = "/"}, {}));
}

TEST(Http, CanBeCancelled) {
  ScriptedServer server({});
  const std::jthread caller([&](const std::stop_token& stop) {
    EXPECT_THAT(errorOf(connect(server.url()).value()->send({.target = "/"}, {.silence = 1h, .stop = stop})),
                HasSubstr("cancelled"));
  });
  server.requests(1);
}

TEST(Http, FollowsNoRedirectThatCouldTakeATokenElsewhere) {
  ScriptedServer server({ScriptedServer::whole(302, "", "Location: /elsewhere\r\n")});
  EXPECT_EQ(connect(server.url()).value()->send({.target = "/"}, {}).value().status, 302);
}

TEST(Base64, HonoursPaddingAndLineBreaks) {
  EXPECT_EQ(decodeBase64("YW\nJjZA==\n"), "abcd");
  EXPECT_FALSE(decodeBase64("not base64!"));
}

TEST(Http, CutsOffAReplyThatIsTooLargeOrDoesNotEnd) {
  const std::string megabyte(1U << 20U, 'x');
  ScriptedServer server({ScriptedServer::whole(200, megabyte + "x"),
                         ScriptedServer::stream({megabyte, "x"}, true),
                         ScriptedServer::stream({"half"}, true)});
  const auto client = connect(server.url()).value();
  for (const char* framing : {"of a stated length", "in chunks"}) {
    EXPECT_THAT(errorOf(client->send({.target = "/"}, {.maxBytes = megabyte.size()})),
                HasSubstr("larger than 1 MiB"))
        << framing;
  }
  EXPECT_THAT(errorOf(client->send({.target = "/"}, {.longest = 200ms})), HasSubstr("not ended after 200ms"));
}

// In a process of its own, as the system's authorities are read once.
TEST(TlsDeathTest, TrustsTheSystemsAuthoritiesOnlyWhenGivenNone) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto trustsAsItShould = [] {
    const Tls server = identityFor("127.0.0.1");
    const test::TemporaryFolder folder;
    const std::string bundle = folder.path() + "/bundle.pem";
    setenv("SSL_CERT_FILE", bundle.c_str(), 1);
    skipDefaultBundle();
    return writeFile(bundle, server.certificate) && canTalk(server, {}) &&
           !canTalk(server, {identityFor("127.0.0.1").certificate});
  };
  EXPECT_EXIT(std::_Exit(trustsAsItShould() ? 0 : 1), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace trimtab::http
