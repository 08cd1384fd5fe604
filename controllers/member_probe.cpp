#include "controllers/member_probe.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace trimtab::controllers {
namespace {

using core::ClusterLink;

constexpr std::size_t kMaxErrorBytes = 200;
constexpr const char* kClaim = "trimtab-home";

ClusterLink lacksRights(const std::string& what) {
  return {"ClusterForbidden", fmt::format("does not give the operator the rights it needs ({}); install the "
                                          "chart there with mode=Member, in the "
                                          "operator's namespace and with the same value of namespaces",
                                          shorten(what, kMaxErrorBytes))};
}

ClusterLink linkAfter(const Error& error) {
  if (error.httpStatus == 403) return lacksRights(error.message);
  if (error.httpStatus == 401)
    return {"ClusterUnauthorized",
            "refuses the operator's credentials, which may have expired; renew the kubeconfig in its Secret, "
            "or check Workload Identity"};
  return {"ClusterUnreachable",
          fmt::format(
              "does not answer ({}); check its API server, its address and the network between the clusters",
              shorten(error.message, kMaxErrorBytes))};
}

struct Right {
  std::string verb;
  std::string group;
  std::string resource;
  std::string ns;
};

std::vector<Right> rightsNeeded(const MemberProbe& member) {
  std::vector<Right> rights{{"patch", "", "nodes"},
                            {"watch", "storage.k8s.io", "storageclasses"},
                            {"watch", "batch", "jobs"},
                            {"create", "", "pods", member.ownNamespace}};
  for (const char* resource : {"pods", "nodes", "namespaces", "persistentvolumeclaims", "persistentvolumes",
                               "resourcequotas", "services", "podtemplates"})
    rights.push_back({"watch", "", resource});
  // Without this right, a job would pass for one that Kueue has no say over.
  rights.push_back({"watch", "kueue.x-k8s.io", "localqueues"});
  for (const std::string& ns :
       member.jobNamespaces.empty() ? std::vector<std::string>{""} : member.jobNamespaces) {
    for (const char* verb : {"create", "delete"}) {
      rights.push_back({verb, "batch", "jobs", ns});
      rights.push_back({verb, "", "services", ns});
    }
    rights.push_back({"patch", "", "pods", ns});
  }
  return rights;
}

ClusterLink checkRights(kube::Client& client, const MemberProbe& member) {
  std::vector<std::string> lacking;
  for (const auto& [verb, group, resource, ns] : rightsNeeded(member)) {
    const auto review =
        client.create(kube::pathOf("authorization.k8s.io/v1", "selfsubjectaccessreviews"),
                      {{"spec",
                        {{"resourceAttributes",
                          {{"verb", verb}, {"group", group}, {"resource", resource}, {"namespace", ns}}}}}});
    if (!review) return linkAfter(review.error());
    if (!flagAt(*review, {"status", "allowed"}))
      lacking.push_back(fmt::format("{} {}{}", verb, resource, ns.empty() ? "" : " in " + ns));
  }
  return lacking.empty() ? ClusterLink{} : lacksRights("it may not " + join(lacking, ", "));
}

// Two operators would each take the other's pods for orphans, and promise the same chips.
ClusterLink checkSoleUse(kube::Client& client, const MemberProbe& member) {
  const std::string& ns = member.ownNamespace;
  const auto lease = client.get(kube::pathOf("coordination.k8s.io/v1", "leases", ns, "trimtab-operator"));
  if (!lease && !lease.failedWith(404)) return linkAfter(lease.error());
  // An operator that is down may come back, and its trainers run on meanwhile.
  if (lease)
    return {"ClusterInUse", fmt::format("has had a Trimtab operator of its own; drain that one, upgrade its "
                                        "release with mode=Member, and run "
                                        "there: kubectl delete lease -n {} trimtab-operator",
                                        ns)};

  const Json ours = {{"homeUID", member.localUid}, {"memberName", member.name}};
  auto claim = client.get(kube::pathOf("v1", "configmaps", ns, kClaim));
  if (claim.failedWith(404))
    claim = client.create(kube::pathOf("v1", "configmaps", ns),
                          {{"metadata", {{"name", kClaim}}}, {"data", ours}});
  if (!claim) return linkAfter(claim.error());
  if (jsonAt(*claim, {"data"}) == ours) return {};
  return {
      "ClusterInUse",
      fmt::format("is already the member {} of {} operator; if that no longer holds, run there: kubectl "
                  "delete configmap -n {} {}",
                  shorten(textAt(*claim, {"data", "memberName"}), kMaxErrorBytes),
                  textAt(*claim, {"data", "homeUID"}) == member.localUid ? "this" : "another", ns, kClaim)};
}

}  // namespace

Result<> checkIsNoMember(kube::Client& client, const std::string& ns) {
  const std::string path = kube::withParameter(kube::pathOf("v1", "configmaps", ns), "fieldSelector",
                                               fmt::format("metadata.name={}", kClaim));
  bool claimed = false;
  const auto listed = client.list(path, [&](const Json&) { claimed = true; });
  if (!listed) return fail(listed.error());
  if (!claimed) return {};
  return fail(fmt::format(
      "this cluster is a member of another operator, whose pods this one would stop; remove it from "
      "that one's members, and run: kubectl delete configmap -n {} {}",
      ns, kClaim));
}

Result<std::string> clusterUidOf(kube::Client& client) {
  std::string uid;
  const auto listed = client.list(
      kube::withParameter(kube::pathOf("v1", "namespaces"), "fieldSelector", "metadata.name=kube-system"),
      [&](const Json& each) { uid = textAt(each, {"metadata", "uid"}); });
  if (!listed) return fail(listed.error());
  return uid;
}

ClusterLink MemberProbe::operator()(kube::Client& client, bool thorough) const {
  const auto uid = clusterUidOf(client);
  if (!uid) return linkAfter(uid.error());
  if (*uid == localUid)
    return {
        "ClusterInUse",
        "is the operator's own cluster, which is named local; correct that member's kubeconfig or server"};
  ClusterLink link = thorough ? checkRights(client, *this) : ClusterLink{};
  if (thorough && link.usable()) link = checkSoleUse(client, *this);
  if (link.usable()) link.uid = *uid;
  return link;
}

}  // namespace trimtab::controllers
