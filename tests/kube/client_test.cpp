// The API server's awkward moments, which a real one cannot be made to have on demand.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/files.h"
#include "clients/kube/informer.h"
#include "clients/kube/reflector.h"
#include "tests/support/resources.h"
#include "tests/support/servers.h"

namespace trimtab::kube {
namespace {

using test::errorOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Server = test::ScriptedServer;

std::string object(const std::string& name, const std::string& version = "1") {
  return dumpJson({{"metadata", {{"name", name}, {"uid", name}, {"resourceVersion", version}}}});
}

Server::Reply page(const std::string& items, const std::string& metadata) {
  return Server::whole(200, R"({"items":[)" + items + R"(],"metadata":{)" + metadata + "}}");
}

std::string event(const std::string& type, const std::string& body) {
  return R"({"type":")" + type + R"(","object":)" + body + "}\n";
}

// What a cache holds once the server has had `requests` requests.
std::vector<std::string> cachedAfter(Server& server, std::size_t requests, Duration slack = 1h) {
  Client client({server.url()});
  Mailbox mailbox;
  const Informer<int> cache(client, "/things", mailbox, [](const Json&) { return 0; }, {},
                            {.span = 1ms, .slack = slack, .firstBackoff = 1ms});
  server.requests(requests);
  mailbox.runPending(currentTime(), {});
  std::vector<std::string> names;
  for (const auto& [uid, item] : cache.items()) names.push_back(uid);
  return names;
}

TEST(Watch, ListsPageByPageThenFollowsFromTheListsVersion) {
  const std::string added = event("ADDED", object("c", "8"));
  Server server({page(object("a"), R"("continue":"x/y")"), page(object("b"), R"("resourceVersion":"7")"),
                 Server::stream({added.substr(0, 20), added.substr(20) + event("DELETED", object("a", "9")),
                                 event("BOOKMARK", object("", "12"))})});
  EXPECT_THAT(cachedAfter(server, 4), ElementsAre("b", "c"));
  EXPECT_THAT(server.requests(4),
              ElementsAre(HasSubstr("limit=500"), HasSubstr("continue=x%2Fy"),
                          HasSubstr("resourceVersion=7 "), HasSubstr("resourceVersion=12 ")));
}

TEST(Watch, ListsAgainAfter410AndDropsWhatWasDeletedInTheGap) {
  Server server({page(object("a") + "," + object("b"), R"("resourceVersion":"7")"),
                 Server::stream({event("ERROR", R"({"code":410})")}),
                 page(object("b"), R"("resourceVersion":"20")")});
  EXPECT_THAT(cachedAfter(server, 4), ElementsAre("b"));
  EXPECT_THAT(server.requests(4)[3], HasSubstr("resourceVersion=20 "));
}

TEST(Watch, StartsAListAgainWhenItsTokenExpires) {
  Server server({page(object("a"), R"("continue":"x")"), Server::whole(410, "{}"),
                 page(object("b"), R"("resourceVersion":"7")")});
  EXPECT_THAT(cachedAfter(server, 4), ElementsAre("b"));
}

TEST(Watch, ReopensASilentConnectionWhereItLeftOff) {
  Server server(
      {page("", R"("resourceVersion":"7")"), Server::stream({event("ADDED", object("a", "8"))}, true)});
  EXPECT_THAT(cachedAfter(server, 3, 1s), ElementsAre("a"));
  EXPECT_THAT(server.requests(3)[2], HasSubstr("resourceVersion=8 "));
}

TEST(Watch, OfAnOptionalResourceSaysWhyItCannotBeListedAndKeepsLooking) {
  for (const auto& [status, expected] :
       {std::pair(404, Presence::Absent), {403, Presence::Absent}, {500, Presence::Failing}}) {
    std::deque<Server::Reply> replies(6, Server::whole(status, "{}"));
    replies.push_back(page(object("a"), R"("resourceVersion":"7")"));
    Server server(replies);
    Client client({server.url()});
    Mailbox mailbox;
    std::vector<Presence> seen;
    const Reflector<int> reflector(
        client, "/things", mailbox, [](const Json&) { return 0; },
        {[](const auto&) {}, {}, [&](Presence presence) { seen.push_back(presence); }},
        {.firstBackoff = 1ms, .maxBackoff = 1ms, .optional = true});
    server.requests(replies.size() + 1);
    mailbox.runPending(currentTime(), {});
    EXPECT_THAT(seen, ElementsAre(expected, Presence::Served)) << status;
  }
}

TEST(Client, RetriesWhenToldToButNotForEver) {
  const auto busy = Server::whole(429, R"({"message":"slow down"})", "Retry-After: 0\r\n");
  Server server({busy, Server::whole(503, "", "Retry-After: 0\r\n"), Server::whole(200, "7"), busy, busy,
                 busy, Server::whole(500, "broken")});
  Client client({server.url()}, {.retries = 2});
  EXPECT_EQ(client.get("/").value(), 7);
  EXPECT_EQ(errorOf(client.get("/")), "slow down");
  EXPECT_EQ(errorOf(client.get("/")), "HTTP 500: broken");
}

class Kubeconfig : public testing::Test {
 protected:
  Result<Config> load(const std::string& url, const std::string& user,
                      const std::string& cluster = "") const {
    return loadKubeconfig(folder.write(
        "config",
        "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u, namespace: team}}]\n"
        "clusters: [{name: k, cluster: {server: '" +
            url + "'" + cluster + "}}]\nusers: [{name: u, user: {" + user + "}}]"));
  }
  // Prints token-1, token-2... and fails unless it is called as the protocol says.
  void writePlugin(const std::string& extra) const {
    folder.write("plugin",
                 "#!/bin/sh\ncase $KUBERNETES_EXEC_INFO in *ExecCredential*) ;; *) exit 1;; esac\necho >> "
                 "\"$0.calls\"\n"
                 R"(printf '{"status":{"token":"%s-%s")" +
                     extra + R"(}}' "$1$SUFFIX" $(wc -l < "$0.calls"))");
  }

  const std::string plugin =
      "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: ./plugin, args: [tok], env: [{name: "
      "SUFFIX, value: en}]}";
  const Server::Reply ok = Server::whole(200, "{}");
  test::TemporaryFolder folder;
};

TEST_F(Kubeconfig, ReadsARotatedTokenFileAtOnceIfTheOldTokenIsRefused) {
  Server server({ok, Server::whole(401, "{}"), ok});
  const Config config = load(server.url(), "tokenFile: token").value();
  EXPECT_EQ(config.ns, "team");
  Client client(config);
  for (const char* token : {"old\n", "new\n"}) {
    folder.write("token", token);
    EXPECT_TRUE(client.get("/"));
  }
  EXPECT_THAT(server.requests(3).front(), HasSubstr("Bearer old\r"));
  EXPECT_THAT(server.requests(3).back(), HasSubstr("Bearer new\r"));
}

TEST_F(Kubeconfig, KeepsAPluginsTokenUntilItIsRefused) {
  Server server({ok, Server::whole(401, "{}"), ok});
  writePlugin("");
  Client client(load(server.url(), plugin).value());
  EXPECT_TRUE(client.get("/") && client.get("/"));
  EXPECT_THAT(server.requests(3), ElementsAre(HasSubstr("Bearer token-1"), HasSubstr("Bearer token-1"),
                                              HasSubstr("Bearer token-2")));
}

TEST_F(Kubeconfig, RunsAPluginAgainOnceItsTokenExpires) {
  writePlugin(R"(,"expirationTimestamp":"2020-01-01T00:00:00Z")");
  const auto credentials = load("https://127.0.0.1", plugin).value().credentials;
  EXPECT_EQ(credentials->current().value().token, "token-1");
  EXPECT_EQ(credentials->current().value().token, "token-2");
}

TEST_F(Kubeconfig, ReadsInlineDataAndMergesFiles) {
  ASSERT_TRUE(load("https://127.0.0.1", "client-certificate-data: Y3J0, client-key-data: a2V5",
                   ", certificate-authority-data: Y2E="));
  const std::string first =
      folder.write("first", "contexts: [{name: other, context: {cluster: k, user: u}}]");
  const Config config = loadKubeconfig(first + ":/missing:" + folder.path() + "/config", "other").value();
  EXPECT_EQ(config.authority, "ca");
  EXPECT_EQ(config.ns, "default");
  EXPECT_EQ(config.credentials->current().value().key, "key");
}

TEST_F(Kubeconfig, TakesNullAndEmptyFieldsAsUnset) {
  const Config config =
      load("https://127.0.0.1",
           "token: t, exec: null, auth-provider: null, username: '', as: '', client-key: null",
           ", proxy-url: '', tls-server-name: null, certificate-authority: '', extensions: null")
          .value();
  EXPECT_EQ(config.credentials->current().value().token, "t");
  EXPECT_FALSE(config.proxy);
  EXPECT_EQ(load("https://127.0.0.1", "exec: null").value().credentials->current().value().token, "");
}

TEST_F(Kubeconfig, IsAnonymousWithoutAUser) {
  for (const std::string user : {"", ", user: ''", ", user: absent"}) {
    const auto config = loadKubeconfig(
        folder.write("config", "current-context: c\ncontexts: [{name: c, context: {cluster: k" + user +
                                   "}}]\n"
                                   "clusters: [{name: k, cluster: {server: 'https://127.0.0.1'}}]\nusers: "
                                   "[{name: u, user: {token: t}}]"));
    EXPECT_EQ(config.value().credentials->current().value().token, "") << user;
  }
}

TEST_F(Kubeconfig, PrefersAStoredTokenToAPlugin) {
  writePlugin("");
  EXPECT_EQ(load("https://127.0.0.1", "token: t, " + plugin).value().credentials->current().value().token,
            "t");
}

TEST_F(Kubeconfig, TellsAPluginAboutTheClusterIfAsked) {
  folder.write("ca.crt", "ca");
  folder.write("plugin",
               "#!/bin/sh\nprintf %s \"$KUBERNETES_EXEC_INFO\" > \"$0.info\"\n"
               R"(echo '{"status":{"token":"t"}}')");
  const auto config = load("https://127.0.0.1", "exec: {command: ./plugin, provideClusterInfo: true}",
                           ", certificate-authority: ca.crt, extensions: [{name: "
                           "client.authentication.k8s.io/exec, extension: {a: 1}}]");
  ASSERT_TRUE(config.value().credentials->current());
  EXPECT_EQ(test::yaml(readFile(folder.path() + "/plugin.info").value())["spec"]["cluster"],
            test::yaml("{server: 'https://127.0.0.1', certificate-authority-data: Y2E=, config: {a: 1}}"));
}

TEST_F(Kubeconfig, GoesThroughItsProxyAndSendsNoTokenWithoutTls) {
  Server proxy({ok});
  ASSERT_TRUE(
      Client(load("127.0.0.1:1", "token: secret", ", proxy-url: '" + proxy.url() + "'").value()).get("/api"));
  EXPECT_THAT(proxy.requests(1).front(), HasSubstr("GET http://127.0.0.1:1/api "));
  EXPECT_THAT(proxy.requests(1).front(), testing::Not(HasSubstr("secret")));
}

// Nothing is called.
TEST_F(Kubeconfig, GivesAPlainServerATokenOnlyOnLoopback) {
  const auto tokenFor = [&](const char* url) {
    return load(url, "token: t").value().credentials->current().value().token;
  };
  EXPECT_EQ(tokenFor("http://[::1]:8001"), "t");
  EXPECT_EQ(tokenFor("http://api.test"), "");
  EXPECT_EQ(tokenFor("http://127.0.0.1.test"), "");
}

TEST_F(Kubeconfig, SaysWhatItCannotUse) {
  EXPECT_THAT(errorOf(load("", "")), HasSubstr("has no server"));
  EXPECT_THAT(errorOf(load("https://127.0.0.1", "", ", proxy-url: 'ftp://127.0.0.1:1'")),
              HasSubstr("proxy-url: Trimtab can use an http:// proxy"));
  EXPECT_THAT(errorOf(loadKubeconfig(folder.write("empty", "current-context: ''"))),
              HasSubstr("give --context"));
  EXPECT_THAT(errorOf(load("https://127.0.0.1", "", ", insecure-skip-tls-verify: true")),
              HasSubstr("always verifies"));
  EXPECT_THAT(errorOf(load("https://127.0.0.1", "auth-provider: {name: gcp}")), HasSubstr("exec plugin"));
  EXPECT_THAT(errorOf(loadKubeconfig(folder.path() + "/config", "nope")),
              HasSubstr("no context named \"nope\""));
}

}  // namespace
}  // namespace trimtab::kube
