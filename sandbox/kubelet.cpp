#include "sandbox/kubelet.h"

#include <algorithm>
#include <random>

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "clients/http/encoding.h"
#include "clients/kube/events.h"
#include "sandbox/node_resources.h"
#include "sandbox/volumes.h"

namespace trimtab::sandbox {
namespace {

namespace fs = std::filesystem;

constexpr Duration kHeartbeat = 10s;

template <class T>
bool worked(const Result<T>& result, const std::string& subject) {
  if (!result) log::warning("{}: {}", subject, result.error().message);
  return result.has_value();
}

std::string leasePath(const std::string& node) {
  return kube::pathOf("coordination.k8s.io/v1", "leases", "kube-node-lease", node);
}

Json nodeCondition(const char* type, bool holds, const char* reason, const char* message) {
  const std::string now = formatTime(currentTime());
  return {{"type", type},       {"status", holds ? "True" : "False"}, {"reason", reason},
          {"message", message}, {"lastHeartbeatTime", now},           {"lastTransitionTime", now}};
}

Json readyCondition(bool ready) {
  return ready ? nodeCondition("Ready", true, "KubeletReady", "kubelet is posting ready status")
               : nodeCondition("Ready", false, "KubeletNotReady", "node is shutting down");
}

Json diskCondition(bool pressed) {
  return pressed ? nodeCondition("DiskPressure", true, "KubeletHasDiskPressure", "kubelet has disk pressure")
                 : nodeCondition("DiskPressure", false, "KubeletHasNoDiskPressure",
                                 "kubelet has no disk pressure");
}

Json resourceList(const NodePool& pool, NodeResources resources) {
  Json list = {{"cpu", fmt::format("{}m", resources.millicores)},
               {"memory", fmt::format("{}Mi", resources.memoryMiB)},
               {"ephemeral-storage", "100Gi"},
               {"pods", "110"}};
  if (!pool.isCpu()) list[pool.resource()] = "0";
  return list;
}

// The patch keeps the time of each condition that has not changed.
Json withTransitionTimes(Json status, const Json& before, Time now) {
  if (!status.contains("conditions")) return status;
  for (Json& condition : status["conditions"]) {
    const Json& earlier = findItem(itemsAt(before, {"conditions"}), "type", textAt(condition, {"type"}));
    if (textAt(earlier, {"status"}) != textAt(condition, {"status"}))
      condition["lastTransitionTime"] = formatTime(now);
  }
  return status;
}

auto noSuchNode(const std::string& name) {
  return fail(fmt::format("there is no node \"{}\"; \"kubectl get nodes\" lists them", name));
}

LogQuery logQueryOf(const std::string& target) {
  const auto count = [&](const char* name) {
    const auto value = parseQuantity(http::parameter(target, name));
    return value ? std::optional(static_cast<std::size_t>(*value)) : std::nullopt;
  };
  return {count("tailLines"), count("limitBytes"),
          parseTime(http::parameter(target, "sinceTime")).value_or(Time{}),
          http::parameter(target, "timestamps") == "true"};
}

std::string nameOf(const Json& object) { return textAt(object, {"metadata", "name"}); }
std::string namespaceOf(const Json& object) { return textAt(object, {"metadata", "namespace"}); }

}  // namespace

bool hasEnded(const Json& pod) {
  const std::string phase = textAt(pod, {"status", "phase"});
  return phase == "Succeeded" || phase == "Failed";
}

// Pods' addresses start at a random place in 127.0.0.0/8, so that sandboxes can run side by side.
Kubelet::Kubelet(kube::Client& client, const Layout& layout)
    : client_(client), layout_(layout), lastAddress_(0x10000 + std::random_device()() % 0xe00000) {}

bool Kubelet::join(const NodePool& pool, const Instance& instance) {
  Labels labels = pool.labels;
  labels["kubernetes.io/hostname"] = instance.name;
  labels["topology.kubernetes.io/zone"] = instance.zone;
  if (!instance.resizeRequest.empty())
    labels["autoscaling.gke.io/provisioning-request"] = instance.resizeRequest;
  Labels annotations{{"container.googleapis.com/instance_id", std::to_string(instance.id)}};
  if (instance.expiresAt)
    annotations["node.gke.io/machine-termination-datetime"] = formatTime(*instance.expiresAt);
  const NodeResources capacity = pool.capacity();
  const Json object = {
      {"metadata", {{"name", instance.name}, {"labels", labels}, {"annotations", annotations}}},
      {"spec",
       {{"providerID", fmt::format("gce://{}/{}/{}", kProject, instance.zone, instance.name)},
        {"taints", pool.taints()}}},
      {"status",
       {{"capacity", resourceList(pool, capacity)},
        {"allocatable", resourceList(pool, allocatableOf(capacity))},
        {"conditions", Json::array({readyCondition(true), diskCondition(false)})},
        {"nodeInfo",
         {{"kubeletVersion", "stand-in"}, {"bootID", stableHash(instance.name + formatTime(currentTime()))}}},
        {"addresses", Json::array({{{"type", "InternalIP"}, {"address", "127.0.0.1"}}})},
        {"daemonEndpoints", {{"kubeletEndpoint", {{"Port", std::stoi(layout_.port("kubelet"))}}}}}}}};
  auto node = client_.create(kube::pathOf("v1", "nodes"), object);
  // A kubelet takes over the Node that an earlier VM of its name left.
  if (node.failedWith(409))
    node = client_.patch(kube::pathOf("v1", "nodes", "", instance.name) + "/status", kube::Patch::Strategic,
                         {{"status", object["status"]}});
  if (!worked(node, instance.name)) return false;
  nodes_[instance.name] = {&pool, instance.id};
  for (auto& [uid, pod] : pods_) {
    if (pod.node == instance.name) pod.run->readmitWithout(pool.resource());
  }
  return true;
}

void Kubelet::offerChips(const std::string& name) {
  Node& node = nodes_.at(name);
  if (node.hasChips || !node.reachable() || node.pool->isCpu()) return;
  const Json chips = {{node.pool->resource(), std::to_string(node.pool->chips)}};
  node.hasChips = worked(
      kube::unlessGone(client_.patch(kube::pathOf("v1", "nodes", "", name) + "/status", kube::Patch::Merge,
                                     {{"status", {{"capacity", chips}, {"allocatable", chips}}}})),
      name);
}

bool Kubelet::setCondition(const std::string& name, const Json& condition) {
  const Json change = {{"status", {{"conditions", Json::array({condition})}}}};
  return worked(kube::unlessGone(client_.patch(kube::pathOf("v1", "nodes", "", name) + "/status",
                                               kube::Patch::Strategic, change)),
                name);
}

bool Kubelet::shutDown(const std::string& name, Time now) {
  if (!nodes_.contains(name)) return true;
  Node& node = nodes_.at(name);
  node.shuttingDown = node.shuttingDown || setCondition(name, readyCondition(false));
  bool quiet = node.shuttingDown;
  for (auto& [uid, pod] : pods_) {
    if (pod.node != name) continue;
    pod.run->stopForShutdown(now);
    const bool unheard = !node.reachable() || pod.run->lost();
    quiet = quiet && pod.run->ended() && (unheard || pod.reported == pod.run->status());
  }
  if (!quiet) return false;

  for (const std::string& path : {kube::pathOf("v1", "nodes", "", name), leasePath(name)}) {
    const auto found = client_.get(path);
    if (!worked(kube::unlessGone(found ? client_.remove(path, textAt(*found, {"metadata", "uid"})) : found),
                name))
      return false;
  }
  nodes_.erase(name);
  return true;
}

void Kubelet::loseVm(const std::string& name, Time now) {
  nodes_.at(name).off = true;
  for (auto& [uid, pod] : pods_) {
    if (pod.node == name) pod.run->loseVm(now);
  }
}

Result<> Kubelet::cutOff(const std::string& name, bool on) {
  if (!nodes_.contains(name)) return noSuchNode(name);
  nodes_.at(name).cutOff = on;
  nodes_.at(name).heartbeatAt = {};
  return on || setCondition(name, readyCondition(true)) ? Result<>() : fail("the API server is out of reach");
}

Result<> Kubelet::setDiskPressure(const std::string& name, bool on, Time now) {
  if (!isReachable(name)) return noSuchNode(name);
  nodes_.at(name).diskPressure = on;
  for (auto& [uid, pod] : pods_) {
    if (on && pod.node == name) pod.run->evictForDiskPressure(now);
  }
  return setCondition(name, diskCondition(on)) ? Result<>() : fail("the API server is out of reach");
}

Result<> Kubelet::exceed(const std::string& pod, const std::string& resource, Time now) {
  for (auto& [uid, each] : pods_) {
    const Json& object = each.run->pod();
    if (each.run->running() && fmt::format("{}/{}", namespaceOf(object), nameOf(object)) == pod)
      return each.run->exceed(resource, now);
  }
  return fail(fmt::format("there is no running pod {}; \"kubectl get pods\" lists them", pod));
}

void Kubelet::sendHeartbeats(Time now) {
  for (auto& [name, node] : nodes_) {
    if (now < node.heartbeatAt || !node.reachable()) continue;
    node.heartbeatAt = now + kHeartbeat;
    const Json lease = {
        {"metadata", {{"name", name}}},
        {"spec",
         {{"holderIdentity", name}, {"leaseDurationSeconds", 40}, {"renewTime", formatMicroTime(now)}}}};
    const auto renewed = client_.patch(leasePath(name), kube::Patch::Merge, lease);
    worked(renewed.failedWith(404) ? client_.create(leasePath(""), lease) : renewed, name);
  }
}

// Such a pod stays Pending for as long as its disk fails to attach.
bool Kubelet::awaitsDisk(const Json& pod) const {
  if (!nodes_.at(textAt(pod, {"spec", "nodeName"})).pool->takesOnlyHyperdisks() ||
      timeAt(pod, {"metadata", "deletionTimestamp"}))
    return false;
  return std::ranges::any_of(itemsAt(pod, {"spec", "volumes"}), [&](const Json& volume) {
    const std::string name = textAt(volume, {"persistentVolumeClaim", "claimName"});
    const auto path = kube::pathOf("v1", "persistentvolumeclaims", namespaceOf(pod), name);
    return !name.empty() && diskTypeOf(client_, client_.get(path).value_or(Json())).starts_with("pd-");
  });
}

void Kubelet::admit(const std::string& uid, const Json& pod, Time now) {
  const std::string node = textAt(pod, {"spec", "nodeName"});
  ++lastAddress_;
  PodSite site{
      layout_.path(
          fmt::format("pods/{}_{}_{}", namespaceOf(pod), nameOf(pod).substr(0, 100), uid.substr(0, 8))),
      fmt::format("127.{}.{}.{}", lastAddress_ >> 16U, (lastAddress_ >> 8U) & 0xffU, lastAddress_ & 0xffU)};
  const Lookup lookup = [this](const std::string& path) { return client_.get(path); };
  Pod& admitted = pods_[uid] = {std::make_unique<PodRun>(lookup, layout_, pod, std::move(site), now), node};
  if (nodes_.at(node).shuttingDown) {
    admitted.run->reject("NodeShutdown", "Pod was rejected as the node is shutting down.");
  } else if (nodes_.at(node).diskPressure) {
    admitted.run->rejectForDiskPressure();
  }
}

// A pod that is being deleted is removed for good only after its final status is in.
void Kubelet::report(Pod& pod, const Json& object, Time now) {
  if (pod.run->lost() && nodes_.at(pod.node).shuttingDown) return;
  const std::string path = kube::pathOf("v1", "pods", namespaceOf(object), nameOf(object));
  const std::string uid = textAt(object, {"metadata", "uid"});
  if (Json status = pod.run->status(); status != pod.reported) {
    Json written = withTransitionTimes(status, pod.reported, now);
    written["observedGeneration"] = integerAt(object, {"metadata", "generation"});
    const auto patched = client_.patch(path + "/status", kube::Patch::Strategic,
                                       {{"metadata", {{"uid", uid}}}, {"status", written}});
    if (!worked(kube::unlessGone(patched), path)) return;
    pod.reported = std::move(status);
  }
  tellMountProblem(pod);
  if (pod.run->cleanUp()) return;
  if (pod.run->ended() && integerAt(object, {"metadata", "deletionGracePeriodSeconds"}) > 0) {
    worked(kube::unlessGone(client_.remove(path, uid, kube::Removal::Confirmed)), path);
  }
}

void Kubelet::tellMountProblem(Pod& pod) {
  const std::string& problem = pod.run->mountProblem();
  if (problem.empty() || problem == pod.toldMountProblem) return;
  pod.toldMountProblem = problem;
  const Json& object = pod.run->pod();
  const kube::ObjectReference about{"v1", "Pod", namespaceOf(object), nameOf(object),
                                    textAt(object, {"metadata", "uid"})};
  worked(kube::recordEvent(client_, about, "kubelet", true, "FailedMount", problem), about.name);
}

void Kubelet::publishName(Pod& pod, const Objects& services) const {
  const Json& object = pod.run->pod();
  const std::string subdomain = textAt(object, {"spec", "subdomain"});
  const bool named = !pod.run->ended() && std::ranges::any_of(services, [&](const auto& entry) {
    const Json& service = *entry.second;
    return nameOf(service) == subdomain && namespaceOf(service) == namespaceOf(object) &&
           textAt(service, {"spec", "clusterIP"}) == "None" &&
           hasAll(labelsAt(object, {"metadata", "labels"}), labelsAt(service, {"spec", "selector"})) &&
           (pod.run->running() || flagAt(service, {"spec", "publishNotReadyAddresses"}));
  });
  if (named != pod.dnsLink.empty()) return;
  std::error_code ignored;
  if (named) {
    pod.dnsLink = layout_.path(
        fmt::format("dns/{}/{}.{}", namespaceOf(object), textAt(object, {"spec", "hostname"}), subdomain));
    fs::create_directories(fs::path(pod.dnsLink).parent_path(), ignored);
    fs::create_symlink(pod.run->site().ip, pod.dnsLink, ignored);
  } else {
    fs::remove(std::exchange(pod.dnsLink, {}), ignored);
  }
}

// What Prometheus's Kubernetes discovery would find by the usual annotations; some builds lack it.
void Kubelet::publishScrapeTargets() {
  Json targets = Json::array();
  for (const auto& [uid, pod] : pods_) {
    const Json& object = pod.run->pod();
    const Labels annotations = labelsAt(object, {"metadata", "annotations"});
    const auto port = parseQuantity(valueOf(annotations, "prometheus.io/port"));
    if (!pod.run->running() || valueOf(annotations, "prometheus.io/scrape") != "true" || !port) continue;
    targets.push_back({{"targets", Json::array({fmt::format("{}:{}", pod.run->site().ip, *port)})},
                       {"labels", {{"namespace", namespaceOf(object)}, {"pod", nameOf(object)}}}});
  }
  if (std::string text = dumpJson(targets);
      text != scrapeTargets_ &&
      worked(writeFile(layout_.path("prometheus/targets/pods.json"), text), "targets")) {
    scrapeTargets_ = std::move(text);
  }
}

void Kubelet::tick(const Objects& pods, const Objects& services, Time now) {
  sendHeartbeats(now);
  for (const auto& [uid, object] : pods) {
    if (!pods_.contains(uid) && !hasEnded(*object) && isReachable(textAt(*object, {"spec", "nodeName"})) &&
        !awaitsDisk(*object))
      admit(uid, *object, now);
  }
  for (auto& [uid, pod] : pods_) {
    const Json* object = pods.contains(uid) ? pods.at(uid).get() : nullptr;
    const bool hears = !nodes_.contains(pod.node) || isReachable(pod.node);
    if (hears && object == nullptr) {
      pod.run->stop(2s, now);  // it was deleted by force
    } else if (hears && timeAt(*object, {"metadata", "deletionTimestamp"})) {
      pod.deleted = true;
      pod.run->stop(std::chrono::seconds(integerAt(*object, {"metadata", "deletionGracePeriodSeconds"})),
                    now);
    }
    pod.run->tick(now);
    publishName(pod, services);
    if (object != nullptr && isReachable(pod.node)) report(pod, *object, now);
  }
  std::erase_if(pods_,
                [&](const auto& entry) { return !pods.contains(entry.first) && entry.second.run->ended(); });
  publishScrapeTargets();
}

// It answers a request to follow with what there is, as if the connection then broke.
http::Response Kubelet::serveLogs(const http::Request& request) const {
  const auto path = split(split(request.target, '?').front(), '/');
  for (const auto& [uid, pod] : pods_) {
    if (path.size() != 5 || path[1] != "containerLogs" || path[2] != namespaceOf(pod.run->pod()) ||
        path[3] != nameOf(pod.run->pod()))
      continue;
    if (!isReachable(pod.node)) return {.status = 500, .body = "the node does not answer"};
    // A kubelet removes a deleted pod's containers as soon as they have ended, whatever finalizers it has.
    if (pod.deleted && pod.run->ended())
      return {.body = "unable to retrieve container logs for containerd://" + stableHash(uid)};
    if (auto log = pod.run->log(path[4], logQueryOf(request.target))) return {.body = std::move(*log)};
    return {.status = 400,
            .body = fmt::format(R"(container "{}" in pod "{}" is waiting to start)", path[4], path[3])};
  }
  return {.status = 404, .body = "the stand-in kubelet serves only the logs of its pods"};
}

}  // namespace trimtab::sandbox
