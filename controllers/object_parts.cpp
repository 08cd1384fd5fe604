#include "controllers/object_parts.h"

#include "api/names.h"

namespace trimtab::controllers {

Json labelsOf(const api::Meta& job) {
  return {{api::kJobLabel, api::jobLabelValue(job.name)}, {api::kJobUidLabel, job.uid}};
}

// A member's garbage collector would not find the owner, and delete the object. The labels serve there.
Json ownedBy(const char* kind, const api::Meta& owner, bool inMember) {
  if (inMember) return Json::array();
  return Json::array({{{"apiVersion", api::kApiVersion},
                       {"kind", kind},
                       {"name", owner.name},
                       {"uid", owner.uid},
                       {"controller", true}}});
}

void sendToPool(Json& podSpec, const planner::Pool& pool) {
  for (const auto& [key, value] : pool.selector) podSpec["nodeSelector"].emplace(key, value);
  for (const Json& toleration : api::toJson(pool.tolerations())) podSpec["tolerations"].push_back(toleration);
}

void requestChips(Json& container, api::Family family, int chips) {
  for (const char* kind : {"requests", "limits"}) {
    Json& amounts = container["resources"][kind];
    if (amounts.is_null()) amounts = Json::object();
    amounts.erase(api::kGpuResource);
    amounts.erase(api::kTpuResource);
    if (family != api::Family::Cpu) amounts[resourceOf(family)] = std::to_string(chips);
  }
}

}  // namespace trimtab::controllers
