#include "clients/http/http.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include <fmt/core.h>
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
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using namespace std::string_literals;

// Self-signed, so it is its own authority.
Tls identityFor(const std::string& address, const std::string& kind = "IP") {
  const test::TemporaryFolder folder;
  EXPECT_TRUE(
      runProcess({.arguments = {"openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
                                "ec_paramgen_curve:P-256", "-subj", "/CN=test", "-addext",
                                "subjectAltName=" + kind + ":" + address, "-keyout", "key", "-out", "crt"},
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

// An HTTPS server that answers with the Host header it was sent.
struct SecureServer {
  explicit SecureServer(Tls own) : identity(std::move(own)) {}

  Tls identity;
  int port = freeLoopbackPort().value();
  std::unique_ptr<HttpServer> serving =
      serve(
          fmt::format("https://127.0.0.1:{}", port),
          [](const Request& request) { return Response{.body = request.headers.at("host")}; }, identity)
          .value();
};

// A proxy that joins its first client to one loopback port, whatever the client asks for.
class Tunnel {
 public:
  // It gives one of `answers` to each of the client's first messages.
  explicit Tunnel(int serverPort, std::vector<std::string> answers = {"HTTP/1.1 200 OK\r\n\r\n"})
      : answers_(std::move(answers)) {
    const sockaddr_in own = loopback(port);
    EXPECT_EQ(bind(listener_, reinterpret_cast<const sockaddr*>(&own), sizeof own), 0);
    EXPECT_EQ(listen(listener_, 1), 0);
    thread_ = std::jthread([this, serverPort](const std::stop_token& stop) { relay(serverPort, stop); });
  }
  Tunnel(const Tunnel&) = delete;
  Tunnel& operator=(const Tunnel&) = delete;
  ~Tunnel() {
    finish();
    close(listener_);
  }

  // Ends the tunnel, and returns all that the client sent.
  std::string finish() {
    shutdown(listener_, SHUT_RDWR);
    thread_ = {};
    return sent_;
  }

  const int port = freeLoopbackPort().value();

 private:
  static sockaddr_in loopback(int number) {
    return {AF_INET, htons(static_cast<std::uint16_t>(number)), {htonl(INADDR_LOOPBACK)}};
  }

  static std::string receive(int from) {
    std::string piece(16384, '\0');
    piece.resize(static_cast<std::size_t>(std::max<ssize_t>(read(from, piece.data(), piece.size()), 0)));
    return piece;
  }

  static bool pass(const std::string& piece, int to) {
    return send(to, piece.data(), piece.size(), MSG_NOSIGNAL) > 0;
  }

  void relay(int serverPort, const std::stop_token& stop) {
    const int client = accept(listener_, nullptr, nullptr);
    if (client < 0) return;
    const int server = socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_in address = loopback(serverPort);
    bool open = ::connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    for (const std::string& answer : answers_) {
      sent_ += receive(client);
      open = open && pass(answer, client);
    }
    std::array<pollfd, 2> ends{{{client, POLLIN}, {server, POLLIN}}};
    while (open && !stop.stop_requested() && poll(ends.data(), ends.size(), 10) >= 0) {
      if (ends[0].revents != 0) {
        const std::string piece = receive(client);
        sent_ += piece;
        open = pass(piece, server);
      } else if (ends[1].revents != 0) {
        open = pass(receive(server), client);
      }
    }
    close(client);
    close(server);
  }

  std::vector<std::string> answers_;
  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string sent_;
  std::jthread thread_;
};

// The reply's body, or the error.
std::string fetch(const std::string& url, const Tls& tls = {}, const std::optional<Proxy>& proxy = {}) {
  const auto response = connect(url, tls, proxy).value()->send({.target = "/a"}, {});
  return response ? response->body : response.error().message;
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

TEST(Tls, VerifiesTheServerNameInPlaceOfTheHost) {
  const Tls named = identityFor("api.test", "DNS");
  const Tls numbered = identityFor("127.0.0.1");
  EXPECT_TRUE(canTalk(named, {.authority = named.certificate, .serverName = "API.test."}));
  EXPECT_FALSE(canTalk(named, {.authority = named.certificate, .serverName = "other.test"}));
  EXPECT_FALSE(canTalk(named, {.authority = named.certificate, .serverName = "."}));
  EXPECT_FALSE(canTalk(named, {.authority = numbered.certificate, .serverName = "api.test"}));
  EXPECT_FALSE(canTalk(numbered, {.authority = numbered.certificate, .serverName = "api.test"}));
}

// The address is IPv4's loopback in IPv6's notation, which a machine without IPv6 can also reach.
TEST(Http, CallsAnIpv6Address) {
  const SecureServer server(identityFor("::ffff:127.0.0.1"));
  const std::string host = fmt::format("[::ffff:127.0.0.1]:{}", server.port);
  EXPECT_EQ(fetch("https://" + host, {server.identity.certificate}), host);

  Tunnel tunnel(server.port);
  EXPECT_EQ(fetch("https://" + host, {server.identity.certificate}, Proxy{"::ffff:127.0.0.1", tunnel.port}),
            host);
  EXPECT_THAT(tunnel.finish(), AllOf(StartsWith("CONNECT " + host + " "), Not(HasSubstr("Authorization"))));
}

TEST(Proxy, TunnelsTlsWithItsLoginAndTheServerName) {
  const SecureServer server(identityFor("api.test", "DNS"));
  const std::string host = fmt::format("127.0.0.1:{}", server.port);
  Tunnel tunnel(server.port);
  EXPECT_EQ(fetch("https://" + host, {.authority = server.identity.certificate, .serverName = "api.test"},
                  Proxy{"127.0.0.1", tunnel.port, "me", "secret"}),
            host);
  // The name can only have come in the handshake.
  EXPECT_THAT(tunnel.finish(), AllOf(StartsWith("CONNECT " + host + " "), HasSubstr("api.test"),
                                     HasSubstr("Proxy-Authorization: Basic " + encodeBase64("me:secret"))));

  const Tunnel second(server.port);
  EXPECT_THAT(fetch("https://" + host, {server.identity.certificate}, Proxy{"127.0.0.1", second.port}),
              HasSubstr("handshake"));
}

TEST(Proxy, SpeaksSocks5WithEachKindOfAddress) {
  const SecureServer server(identityFor("api.test", "DNS"));
  const std::map<std::string, std::string> addresses{{"localhost", "\3\x09localhost"s},
                                                     {"127.0.0.1", "\1\x7F\0\0\1"s},
                                                     {"[::1]", "\4" + std::string(15, '\0') + "\1"}};
  for (const auto& [host, bytes] : addresses) {
    Tunnel tunnel(server.port, {"\5\0"s, "\5\0\0"s + bytes + "\0\0"s});
    EXPECT_EQ(fetch("https://" + host + ":258",
                    {.authority = server.identity.certificate, .serverName = "api.test"},
                    parseProxy(fmt::format("socks5://127.0.0.1:{}", tunnel.port)).value()),
              host + ":258");
    EXPECT_THAT(tunnel.finish(), StartsWith("\5\1\0\5\1\0"s + bytes + "\1\2")) << host;
  }
}

TEST(Proxy, SaysWhySocks5Failed) {
  const SecureServer server(identityFor("127.0.0.1"));
  const auto through = [](int port) {
    return fetch("https://127.0.0.1:1", {}, Proxy{.host = "127.0.0.1", .port = port, .socks = true});
  };
  EXPECT_THAT(through(freeLoopbackPort().value()), HasSubstr("the proxy 127.0.0.1: Connection refused"));
  EXPECT_THAT(through(Tunnel(server.port, {"\5\xFF"}).port), HasSubstr("wants a login"));
  EXPECT_THAT(through(Tunnel(server.port, {"\5\0"s, "\5\4\0\1\0\0\0\0\0\0"s}).port), HasSubstr("reply 4"));
}

TEST(Proxy, IsNamedWhenItRefuses) {
  const ScriptedServer proxy({ScriptedServer::whole(407, "")});
  EXPECT_THAT(fetch("https://127.0.0.1:1", {}, parseProxy(proxy.url()).value()),
              AllOf(HasSubstr("through the proxy 127.0.0.1"), HasSubstr("407")));
}

TEST(Proxy, IsReadFromAUrl) {
  const Proxy full = parseProxy("http://me%40corp:p@ss%2F@[fd00::1]:3128/").value();
  EXPECT_EQ(std::tie(full.host, full.port, full.user, full.password),
            std::tuple("fd00::1", 3128, "me@corp", "p@ss/"));
  EXPECT_EQ(parseProxy("proxy.test:8080").value().port, 8080);
  EXPECT_EQ(parseProxy("socks5h://proxy.test").value().port, 1080);
  EXPECT_EQ(parseProxy("http://proxy.test").value().port, 80);
  for (const char* url :
       {"socks5://me:secret@proxy.test", "https://me:secret@proxy.test", "me:secret@", "me:secret@a b"})
    EXPECT_THAT(errorOf(parseProxy(url)), AllOf(HasSubstr("http://"), Not(HasSubstr("secret")))) << url;
}

class ProxyVariables : public testing::Test {
 protected:
  void SetUp() override { TearDown(); }
  void TearDown() override {
    for (const char* name :
         {"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"})
      unsetenv(name);
  }

  // The proxy's host, or empty. Nothing is called.
  static std::string proxyFor(const std::string& host, bool secure = true) {
    return proxyFromEnvironment(secure, host, 443).value().value_or(Proxy{}).host;
  }
};

TEST_F(ProxyVariables, ChooseBySchemeAndPreferUpperCase) {
  setenv("http_proxy", "plain.test", 1);
  EXPECT_EQ(proxyFor("api.test"), "");
  EXPECT_EQ(proxyFor("api.test", false), "plain.test");
  setenv("https_proxy", "lower.test", 1);
  EXPECT_EQ(proxyFor("api.test"), "lower.test");
  setenv("HTTPS_PROXY", "upper.test", 1);
  EXPECT_EQ(proxyFor("api.test"), "upper.test");
  setenv("HTTPS_PROXY", "ftp://upper.test", 1);
  EXPECT_THAT(errorOf(proxyFromEnvironment(true, "api.test", 443)), StartsWith("HTTPS_PROXY: "));
  EXPECT_EQ(proxyFor("localhost"), "");
}

TEST_F(ProxyVariables, LeaveOutLocalServersAndWhatNoProxyCovers) {
  setenv("HTTPS_PROXY", "proxy.test", 1);
  setenv(
      "no_proxy",
      "Corp.test, .sub.test,*.star.test,,right.test:443,wrong.test:80,10.0.0.0/12,192.0.2.1:443,192.0.2.2:80,"
      "fd00::/8,[2001:db8::1]:443,2001:db8::2:443,192.0.2.3/99",
      1);
  for (const char* host :
       {"localhost", "127.8.0.1", "::1", "metadata.google.internal", "corp.test", "a.corp.test", "a.sub.test",
        "a.star.test", "right.test", "10.15.0.1", "192.0.2.1", "fd12::1", "2001:db8:0::1", "2001:db8::2:443"})
    EXPECT_EQ(proxyFor(host), "") << host;
  for (const char* host : {"mycorp.test", "sub.test", "star.test", "wrong.test", "10.16.0.1", "192.0.2.2",
                           "192.0.2.3", "2001:db8::2"})
    EXPECT_EQ(proxyFor(host), "proxy.test") << host;
  setenv("NO_PROXY", "*", 1);
  EXPECT_EQ(proxyFor("mycorp.test"), "");
}

// 127.1 is a spelling of loopback that the rules take for a name, so the proxy applies to it.
TEST_F(ProxyVariables, ApplyUnlessAProxyIsGiven) {
  ScriptedServer variable({ScriptedServer::whole(200, "variable")});
  const ScriptedServer given({ScriptedServer::whole(200, "given")});
  setenv("HTTP_PROXY", variable.url().c_str(), 1);
  ASSERT_EQ(fetch("http://127.1:1"), "variable");
  EXPECT_THAT(variable.requests(1).front(), StartsWith("GET http://127.1:1/a "));
  EXPECT_EQ(fetch("http://127.1:1", {}, parseProxy(given.url()).value()), "given");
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
