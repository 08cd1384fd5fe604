#include "cli/doctor_members.h"

#include <fmt/core.h>

#include "base/text.h"
#include "core/state/cluster_link.h"

namespace trimtab::cli {
namespace {

using Verdict = Check::Verdict;

struct Member {
  Json flag;
  std::vector<const api::AcceleratorPool*> pools;
};

Check checkMember(const std::string& name, const Member& member) {
  const std::string subject = "Cluster " + name;
  for (const api::AcceleratorPool* pool : member.pools) {
    if (!isCutOff(*pool)) continue;
    // The operator's message ends with the cure.
    const std::string& message = api::findCondition(pool->status.conditions, "Ready")->message;
    const auto cure = message.rfind("; ");
    return {Verdict::Fail, subject, message.substr(0, cure),
            cure == std::string::npos ? "" : message.substr(cure + 2)};
  }
  const auto isSeen = [](const api::AcceleratorPool* pool) { return !pool->status.conditions.empty(); };
  if (std::ranges::none_of(member.pools, isSeen))
    return {Verdict::Warn, subject, "it has no pool that the operator has seen, so no job can run there",
            fmt::format("apply an AcceleratorPool with cluster: {}, or set the chart's discovery; the "
                        "operator's log says whether it reaches the cluster",
                        name)};
  if (!member.flag.is_null() && textAt(member.flag, {"prometheus", "url"}).empty() &&
      textAt(member.flag, {"prometheus", "cluster"}).empty())
    return {Verdict::Warn, subject,
            "it has no Prometheus, so only jobs whose log shows their step are rightsized there",
            "set its prometheus.url or prometheus.cluster in the chart's members"};
  return {Verdict::Ok, subject, "in reach, with " + counted(std::ssize(member.pools), "pool")};
}

}  // namespace

bool isCutOff(const api::AcceleratorPool& pool) {
  const api::Condition* ready = api::findCondition(pool.status.conditions, "Ready");
  return ready != nullptr &&
         (ready->reason.str().starts_with("Cluster") || ready->reason == core::ClusterLink::kUnknown);
}

void examineMembers(std::vector<Check>& checks, const Json& deployment,
                    std::span<const api::AcceleratorPool> pools) {
  std::map<std::string, Member> members;
  for (const std::string& text : flagsOf(deployment, "--member")) {
    const Json flag = parseJson(text).value_or(Json());
    if (flag.is_object()) members[textAt(flag, {"name"})].flag = flag;
  }
  for (const api::AcceleratorPool& pool : pools) {
    if (pool.spec.inMember()) members[pool.spec.cluster].pools.push_back(&pool);
  }
  for (const auto& [name, member] : members) checks.push_back(checkMember(name, member));
}

}  // namespace trimtab::cli
