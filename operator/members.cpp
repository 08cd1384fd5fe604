#include "operator/members.h"

#include <algorithm>

#include <fmt/core.h>

#include "api/schema.h"
#include "base/yaml.h"
#include "clients/http/encoding.h"

namespace trimtab {
namespace {

constexpr const char* kSchema = R"(
type: object
required: [name]
properties:
  name: &text {type: string}
  kubeconfig: *text
  context: *text
  server: *text
  certificateAuthority: *text
  google:
    type: object
    properties:
      cluster: *text
      endpoints: {type: object, properties: {gke: *text, compute: *text}}
  prometheus:
    type: object
    properties: {url: *text, cluster: *text, tokenFile: *text, googleAuth: {type: boolean}}
)";

Result<MemberSettings> parseMember(const std::string& text) {
  const auto documents = parseYaml(text);
  if (!documents) return fail(documents.error());
  const Json given = documents->empty() ? Json::object() : documents->front().value;
  if (const auto errors = api::checkAgainst(parseYaml(kSchema).value().at(0).value, given); !errors.empty())
    return fail(fmt::format("{}: {}", errors.front().path.empty() ? text : errors.front().path,
                            errors.front().message));
  const auto authority = http::decodeBase64(textAt(given, {"certificateAuthority"}));
  if (!authority) return fail("certificateAuthority", authority.error());
  MemberSettings member{.name = textAt(given, {"name"}),
                        .kubeconfig = textAt(given, {"kubeconfig"}),
                        .context = textAt(given, {"context"}),
                        .server = textAt(given, {"server"}),
                        .authority = *authority,
                        .gkeCluster = textAt(given, {"google", "cluster"}),
                        .gkeUrl = textAt(given, {"google", "endpoints", "gke"}),
                        .computeUrl = textAt(given, {"google", "endpoints", "compute"}),
                        .prometheus = {.url = textAt(given, {"prometheus", "url"}),
                                       .tokenFile = textAt(given, {"prometheus", "tokenFile"}),
                                       .cluster = textAt(given, {"prometheus", "cluster"})},
                        .prometheusGoogleAuth = flagAt(given, {"prometheus", "googleAuth"})};
  if (const auto named = api::checkClusterName(member.name); !named) return fail("name", named.error());
  if (member.name == api::kLocalCluster)
    return fail("name: local is the operator's own cluster; choose another");
  if (member.kubeconfig.empty() == member.server.empty())
    return fail(member.name + ": give either kubeconfig or server");
  if (!member.server.empty() && !member.server.starts_with("https://"))
    return fail(member.name + ": server must begin with https://, because it is sent an access token");
  return member;
}

}  // namespace

Result<std::vector<MemberSettings>> parseMembers(const std::vector<std::string>& texts) {
  std::vector<MemberSettings> members;
  for (const std::string& text : texts) {
    auto member = parseMember(text);
    if (!member) return fail("--member", member.error());
    if (std::ranges::count(members, member->name, &MemberSettings::name) > 0)
      return fail(fmt::format("--member: two are named {}; rename one", member->name));
    members.push_back(std::move(*member));
  }
  return members;
}

}  // namespace trimtab
