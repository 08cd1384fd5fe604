#include "clients/google/capacity_advice.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "clients/google/google.h"
#include "clients/http/encoding.h"

namespace trimtab::google {

Result<api::CapacityAdvice> readCapacityAdvice(http::HttpClient& compute, const std::string& project,
                                               const SpotQuestion& question, const std::stop_token& stop) {
  Json body = {{"size", 1}, {"distributionPolicy", {{"targetShape", "ANY_SINGLE_ZONE"}}}};
  body["instanceProperties"]["scheduling"]["provisioningModel"] = "SPOT";
  body["instanceFlexibilityPolicy"]["instanceSelections"]["pool"]["machineTypes"] =
      Json::array({question.machineType});
  for (const std::string& zone : question.zones)
    body["distributionPolicy"]["zones"].push_back({{"zone", "zones/" + zone}});
  const std::string subject =
      fmt::format("cannot read Google's capacity advice for {} in {}", question.machineType, question.region);
  const auto reply = callGoogle(compute,
                                {.method = "POST",
                                 .target = fmt::format("/compute/beta/projects/{}/regions/{}/advice/capacity",
                                                       project, http::escape(question.region)),
                                 .headers = {{"content-type", "application/json"}},
                                 .body = dumpJson(body)},
                                stop);
  if (!reply) return fail(subject, reply.error());
  const auto recommendations = itemsAt(*reply, {"recommendations"});
  if (recommendations.empty() || !jsonAt(recommendations.front(), {"scores", "obtainability"}).is_number())
    return fail(subject + ": the reply has no obtainability");
  const Json& scores = recommendations.front()["scores"];
  api::CapacityAdvice advice{.obtainability = std::clamp(scores["obtainability"].get<double>(), 0.0, 1.0)};
  if (const auto uptime = parseDuration(textAt(scores, {"estimatedUptime"})))
    advice.uptimeSeconds = inSeconds(*uptime);
  return advice;
}

}  // namespace trimtab::google
