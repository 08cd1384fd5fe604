#include "controllers/discovery.h"

#include "base/log.h"

namespace trimtab::controllers {
namespace {

using Kind = core::PoolChange::Kind;

Result<Json> apply(kube::Client& client, const core::PoolChange& change) {
  const std::string path =
      kube::pathOf(api::kApiVersion, "acceleratorpools", "", change.kind == Kind::Create ? "" : change.name);
  if (change.kind == Kind::Create) return client.create(path, change.body);
  if (change.kind == Kind::Patch) return client.patch(path, kube::Patch::Merge, change.body);
  return client.remove(path, textAt(change.body, {"metadata", "uid"}));
}

}  // namespace

Result<> discoverPools(kube::Client& client, const ClusterAccess& cluster,
                       const std::vector<api::NodePoolFacts>& fromLabels,
                       const std::vector<api::NodePoolFacts>& sources,
                       const core::DiscoveryPatterns& patterns) {
  const bool asksCloud = cluster.cloud != nullptr && !patterns.nodePools.empty();
  auto nodePools = asksCloud ? cluster.cloud->list() : fromLabels;
  if (!nodePools) return fail("cannot list the node pools", nodePools.error());
  nodePools->insert(nodePools->end(), sources.begin(), sources.end());
  std::vector<Json> existing;
  const auto listed = client.list(kube::pathOf(api::kApiVersion, "acceleratorpools"),
                                  [&](const Json& pool) { existing.push_back(pool); });
  if (!listed) return fail(listed.error());

  Result<> outcome;
  for (const core::PoolChange& change :
       core::discover({*nodePools, asksCloud, cluster.name}, patterns, existing)) {
    const auto done = apply(client, change);
    constexpr std::array kVerbs{"created", "updated", "deleted"};
    if (done)
      log::info("AcceleratorPool {}: {} by discovery", change.name,
                kVerbs.at(static_cast<std::size_t>(change.kind)));
    // A conflict means that it has just been written; the next round sees that.
    if (!done && !done.failedWith(409))
      outcome = fail("cannot store the discovered pool " + change.name, done.error());
  }
  return outcome;
}

}  // namespace trimtab::controllers
