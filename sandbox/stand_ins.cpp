#include "sandbox/stand_ins.h"

#include <algorithm>
#include <future>

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "base/yaml.h"
#include "clients/kube/informer.h"
#include "sandbox/autoscaler.h"
#include "sandbox/exporters.h"
#include "sandbox/google_api.h"
#include "sandbox/link.h"
#include "sandbox/queued_provisioning.h"
#include "sandbox/volumes.h"

namespace trimtab::sandbox {
namespace {

constexpr Duration kTick = 50ms;
// An AcceleratorPool with this annotation gets no stand-in nodes, because real kubelets join it.
constexpr const char* kRealNodesAnnotation = "sandbox.trimtab.dev/real-nodes";

constexpr kube::WatchOptions kMayBeAbsent{.maxBackoff = 2s, .optional = true};

Json whole(const Json& object) { return object; }

class StandIns {
 public:
  StandIns(const Layout& layout, const kube::Config& config, const kube::Config& home, Link& link,
           const std::stop_token& stop)
      : layout_(layout),
        client_(config, {.timeout = 10s, .stop = stop}),
        home_(home, {.timeout = 10s, .stop = stop}),
        link_(link),
        google_(fleet_, trim(readFile(layout.path("pki/google.token")).value_or(""))) {}

  void run(const std::stop_token& stop) {
    for (Time next; !stop.stop_requested(); mailbox_.runPending(next, stop)) {
      const Time now = currentTime();
      if (now < next) continue;
      next = now + kTick;
      google_.tick(now);
      fleet_.tick(now);
      kubelet_.tick(pods_.items(), services_.items(), now);
      queuedProvisioning_.tick(requests_.items(), now);
      autoscaler_.tick(pods_.items(), nodes_.items(), now);
    }
  }

  // Each handler runs on the thread that owns the state.
  http::Handler cloudHandler() {
    return onOwnThread([this](const http::Request& request) { return answer(request); });
  }
  http::Handler kubeletHandler() {
    return onOwnThread([this](const http::Request& request) { return kubelet_.serveLogs(request); });
  }

 private:
  http::Handler onOwnThread(const http::Handler& handler) {
    return [this, handler](const http::Request& request) {
      const auto task = std::make_shared<std::packaged_task<http::Response()>>(
          [handler, request] { return handler(request); });
      auto response = task->get_future();
      mailbox_.post([task] { (*task)(); });
      return response.wait_for(3s) == std::future_status::ready
                 ? response.get()
                 : http::Response{.status = 503, .body = "busy"};
    };
  }

  http::Response answer(const http::Request& request) {
    const std::string path = split(request.target, '?').front();
    const http::Headers exposition{{"content-type", "text/plain; version=0.0.4"}};
    if (path == "/dcgm/metrics") return {200, exposition, dcgmMetrics(kubelet_)};
    if (path == "/tpu/metrics") return {200, exposition, tpuMetrics(kubelet_)};
    if (path == "/sandbox/ready") return {.status = isReady() ? 200 : 503};
    if (path == "/sandbox/bill") return {.body = dumpJson(fleet_.bill(), 2) + "\n"};
    if (!path.starts_with("/sandbox/")) return google_.answer(request, currentTime());
    const Json order = parseJson(request.body).value_or(Json());
    const auto obeyed = obey({path.substr(path.rfind('/') + 1), textAt(order, {"subject"}),
                              flagAt(order, {"on"}), textAt(order, {"zone"}),
                              static_cast<int>(integerAt(order, {"count"})), textAt(order, {"resource"})});
    return obeyed ? http::Response{} : http::Response{.status = 400, .body = obeyed.error().message};
  }

  bool isReady() {
    const auto hasItsNodes = [&](const auto& entry) {
      return entry.second.initialNodes <= std::ranges::count_if(kubelet_.nodes(), [&](const auto& node) {
               return node.second.pool == &entry.second && node.second.hasChips;
             });
    };
    return pools_.synced() && pods_.synced() && std::ranges::all_of(fleet_.pools(), hasItsNodes);
  }

  Result<> obey(const Order& order) {
    if (order.name == "preempt") return fleet_.preempt(order.subject, !order.on, currentTime());
    if (order.name == "partition") return kubelet_.cutOff(order.subject, order.on);
    if (order.name == "pressure") return kubelet_.setDiskPressure(order.subject, order.on, currentTime());
    if (order.name == "exceed") return kubelet_.exceed(order.subject, order.resource, currentTime());
    if (order.name == "node-pools") return createNodePools(order.subject);
    if (order.name == "cut") {
      if (!layout_.isMember()) return fail("only a member has a link to cut; start one with \"up --join\"");
      link_.setCut(order.on);
    } else if (order.name == "outage") {
      google_.setOutage(order.on);
    } else if (order.name == "upgrade") {
      google_.setUpgrading(order.on);
    } else if (order.name == "slow") {
      google_.setSlow(order.on);
    } else if (NodePool* pool = fleet_.find(fleet_.find(order.subject) != nullptr ? order.subject
                                                                                  : "nap-" + order.subject)) {
      hinder(*pool, order);
    } else {
      return fail(
          fmt::format("there is no pool \"{}\"; \"kubectl get acceleratorpools\" lists them", order.subject));
    }
    return {};
  }

  static void hinder(NodePool& pool, const Order& order) {
    if (order.name == "drivers") pool.driversHeld = !order.on;
    if (order.name == "quota") pool.quota = order.on ? std::optional(order.count) : std::nullopt;
    if (order.name != "stockout") return;
    for (const std::string& zone : order.zone.empty() ? pool.zones : std::vector{order.zone}) {
      pool.stock[zone] = order.count;
      if (!order.on) pool.stock.erase(zone);
    }
  }

  Result<> createNodePools(const std::string& manifests) {
    const auto documents = parseYaml(manifests);
    if (!documents) return fail(documents.error());
    for (const YamlDocument& document : *documents) {
      if (!nodePoolFor(document.value))
        return fail("each document must be an AcceleratorPool of known hardware");
      createNodePool(&document.value);
    }
    return {};
  }

  void createNodePool(const Json* acceleratorPool) {
    if (acceleratorPool == nullptr ||
        textAt(*acceleratorPool, {"metadata", "annotations", kRealNodesAnnotation}) == "true")
      return;
    if (auto pool = nodePoolFor(*acceleratorPool)) fleet_.adopt(std::move(*pool), currentTime());
  }

  const Layout& layout_;
  const std::string cluster_ = layout_.clusterName();
  kube::Client client_;
  kube::Client home_;  // The AcceleratorPools are in this cluster.
  Link& link_;
  Mailbox mailbox_;
  Kubelet kubelet_{client_, layout_};
  Fleet fleet_{kubelet_};
  GoogleApi google_;
  Autoscaler autoscaler_{client_, fleet_};
  QueuedProvisioning queuedProvisioning_{client_, fleet_};
  kube::Informer<Json> pods_{client_, kube::pathOf("v1", "pods"), mailbox_, whole};
  kube::Informer<Json> nodes_{client_, kube::pathOf("v1", "nodes"), mailbox_, whole};
  kube::Informer<Json> services_{client_, kube::pathOf("v1", "services"), mailbox_, whole};
  kube::Informer<Json> pools_{home_, kube::pathOf("trimtab.dev/v1alpha1", "acceleratorpools"), mailbox_,
                              whole, [this](const auto& /*before*/, const auto& after) {
                                // The first release had no such field.
                                if (after && jsonAt(*after, {"spec"}).value("cluster", "local") == cluster_)
                                  createNodePool(after.get());
                              }};
  kube::Informer<Json> claims_{client_, kube::pathOf("v1", "persistentvolumeclaims"), mailbox_, whole,
                               [this](const auto& /*before*/, const auto& after) {
                                 if (after) provisionVolume(client_, layout_, *after);
                               }};
  kube::Informer<Json> classes_{client_,
                                kube::pathOf("cloud.google.com/v1", "computeclasses"),
                                mailbox_,
                                whole,
                                [this](const auto& /*before*/, const auto& after) {
                                  if (auto pool = after ? nodePoolForClass(*after) : std::nullopt)
                                    fleet_.adopt(std::move(*pool), currentTime());
                                },
                                kMayBeAbsent};
  kube::Informer<Json> requests_{client_,  kube::pathOf("autoscaling.x-k8s.io/v1", "provisioningrequests"),
                                 mailbox_, whole,
                                 {},       kMayBeAbsent};
};

}  // namespace

Result<> runStandIns(const Layout& layout) {
  const TerminationSignals signals;
  log::configure(log::Format::Text, log::Level::Info);
  const auto config = layout.adminConfig();
  if (!config) return fail(config.error());
  const std::stop_source shutdown;
  const auto home = layout.isMember() ? Layout(layout.homeFolder()).adminConfig() : config;
  if (!home) return fail(home.error());
  Link link;
  if (auto opened = layout.isMember()
                        ? link.open(std::stoi(layout.port("link")), std::stoi(layout.port("apiserver")))
                        : Result<>();
      !opened)
    return opened;
  StandIns standIns(layout, *config, *home, link, shutdown.get_token());

  const auto pem = [&](const std::string& name) { return readFile(layout.path("pki/" + name)).value_or(""); };
  const auto cloud = http::serve(layout.url("cloud"), standIns.cloudHandler());
  const auto kubelet = http::serve(layout.url("kubelet"), standIns.kubeletHandler(),
                                   {pem("ca.crt"), pem("server.crt"), pem("server.key")});
  if (!cloud || !kubelet) return fail((cloud ? kubelet : cloud).error());

  const std::jthread owner([&] { standIns.run(shutdown.get_token()); });
  signals.wait();
  shutdown.request_stop();
  return {};
}

Result<std::string> sendOrder(const Layout& layout, const Order& order) {
  const auto http = http::connect(layout.url("cloud"));
  if (!http) return fail(http.error());
  const Json body = {{"subject", order.subject},
                     {"on", order.on},
                     {"zone", order.zone},
                     {"count", order.count},
                     {"resource", order.resource}};
  const auto response = (*http)->send({"POST", "/sandbox/" + order.name, {}, dumpJson(body)}, {});
  if (!response)
    return fail(fmt::format("the sandbox in {} is not running", layout.root()), response.error());
  if (!response->ok()) return fail(response->body);
  return response->body;
}

}  // namespace trimtab::sandbox
