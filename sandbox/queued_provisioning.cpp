#include "sandbox/queued_provisioning.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "sandbox/autoscaler.h"

namespace trimtab::sandbox {
namespace {

// GKE's is ten minutes.
constexpr Duration kBooking = 10s;

void book(NodePool& pool, const std::string& resizeRequest, bool booked) {
  for (Instance& each : pool.instances) {
    if (each.resizeRequest == resizeRequest) each.booked = booked;
  }
}

}  // namespace

void QueuedProvisioning::tick(const Objects& requests, Time now) {
  for (const auto& [uid, object] : requests) {
    if (textAt(*object, {"spec", "provisioningClassName"}) != "queued-provisioning.gke.io") continue;
    if (!requests_.contains(uid)) requests_[uid] = accept(*object);
    Request& request = requests_.at(uid);
    if (request.pool != nullptr) advance(request, now);
    if (request.reported < request.reached.size()) report(request, *object, now);
  }
  // A deleted request that has been granted leaves its nodes to the autoscaler.
  std::erase_if(requests_, [&](const auto& entry) {
    const auto& [uid, request] = entry;
    if (requests.contains(uid)) return false;
    if (request.pool != nullptr) book(*request.pool, request.resizeRequest, false);
    return true;
  });
}

QueuedProvisioning::Request QueuedProvisioning::accept(const Json& object) {
  const auto failed = [](const char* reason) { return Request{.reached = {"Failed"}, .failure = reason}; };
  const std::string ns = textAt(object, {"metadata", "namespace"});
  const auto podSets = itemsAt(object, {"spec", "podSets"});
  if (podSets.size() != 1) return failed("InternalError");
  const auto podTemplate = client_.get(
      kube::pathOf("v1", "podtemplates", ns, textAt(podSets.front(), {"podTemplateRef", "name"})));
  if (!podTemplate) return failed("MissingPodTemplates");

  const int count = static_cast<int>(integerAt(podSets.front(), {"count"}));
  const char* reason = "NoQueuedNodepoolAvailable";
  for (auto& [name, pool] : fleet_.pools()) {
    for (const std::string& zone : pool.zones) {
      if (!pool.queued || !fitsNewNode(jsonAt(*podTemplate, {"template"}), pool, zone)) continue;
      reason = "NodepoolSizeReached";
      if (!pool.mayGrow(zone, count)) continue;
      const std::string limit = textAt(object, {"spec", "parameters", "maxRunDurationSeconds"});
      return {.pool = &pool,
              .zone = zone,
              .count = count,
              .runLimit = parseDuration(limit + "s").value_or(7 * 24h),
              .resizeRequest = "gke-" + stableHash(ns + "/" + textAt(object, {"metadata", "name"})),
              .reached = {"Accepted"}};
    }
  }
  return failed(reason);
}

void QueuedProvisioning::advance(Request& request, Time now) {
  NodePool& pool = *request.pool;
  const auto reach = [&](const char* type) {
    if (std::ranges::count(request.reached, type) == 0) request.reached.emplace_back(type);
  };
  if (!request.grantedAt) {
    const std::string shortage = pool.shortageIn(request.zone, request.count);
    if (shortage == "QUOTA_EXCEEDED") {
      request.pool = nullptr;
      request.failure = "QuotaExceeded";
      reach("Failed");
    }
    if (!shortage.empty()) return;
    request.grantedAt = now;
    fleet_.resize(pool, request.zone, pool.targetSize(request.zone) + request.count, now);
    for (Instance& each : std::span(pool.instances).last(static_cast<std::size_t>(request.count))) {
      each.resizeRequest = request.resizeRequest;
      each.runLimit = request.runLimit;
    }
  }
  // The VMs exist by then, though their nodes may not have joined.
  const auto exists = [&](const Instance& each) {
    return each.resizeRequest == request.resizeRequest && each.billed;
  };
  if (!request.provisionedAt && std::ranges::count_if(pool.instances, exists) == request.count) {
    request.provisionedAt = now;
    reach("Provisioned");
  }
  const bool booked = !request.provisionedAt || now < *request.provisionedAt + kBooking;
  book(pool, request.resizeRequest, booked);
  if (!booked) reach("BookingExpired");
  if (request.provisionedAt && now >= *request.provisionedAt + request.runLimit) reach("CapacityRevoked");
}

void QueuedProvisioning::report(Request& request, const Json& object, Time now) {
  Json status = {{"conditions", Json::array()}};
  for (const std::string& type : request.reached) {
    const std::string reason = type == "Failed"     ? request.failure
                               : type == "Accepted" ? "SuccessfullyQueued"
                                                    : type;
    status["conditions"].push_back(
        {{"type", type},
         {"status", "True"},
         {"reason", reason},
         {"message", "The stand-in reports " + reason},
         {"lastTransitionTime", formatTime(std::chrono::floor<std::chrono::seconds>(now))}});
  }
  if (request.pool != nullptr)
    status["provisioningClassDetails"] = {{"ResizeRequestName", request.resizeRequest},
                                          {"NodePoolName", request.pool->name},
                                          {"SelectedZone", request.zone}};
  const std::string path =
      kube::pathOf("autoscaling.x-k8s.io/v1", "provisioningrequests",
                   textAt(object, {"metadata", "namespace"}), textAt(object, {"metadata", "name"}));
  const auto done =
      kube::unlessGone(client_.patch(path + "/status", kube::Patch::Merge, {{"status", status}}));
  if (done) {
    request.reported = request.reached.size();
  } else {
    log::warning("{}: {}", path, done.error().message);
  }
}

}  // namespace trimtab::sandbox
