#include "operator/run.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <random>

#include "base/files.h"
#include "base/text.h"
#include "cloud/gke.h"
#include "controllers/engine.h"
#include "kube/lease.h"

namespace trimtab {
namespace {

enum class Role { Standby, Syncing, Leading };

std::string uniqueIdentity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}_{:08x}", host.data(), std::random_device()());
}

Result<std::unique_ptr<cloud::Cloud>> connectCloud(const Settings& settings, const kube::Lease& lease,
                                                   const std::stop_token& stop) {
  if (settings.gkeCluster.empty()) return nullptr;
  const auto container = net::connect(settings.gkeUrl);
  if (!container) return fail("--gke-url", container.error());
  const auto compute = net::connect(settings.computeUrl);
  if (!compute) return fail("--compute-url", compute.error());
  const auto token = [&lease, file = settings.googleTokenFile]() -> Result<std::string> {
    if (!lease.leads()) return fail("this replica no longer leads");
    const auto content = readFile(file);
    return content ? trim(*content) : content;
  };
  auto gke = cloud::connectToGke({settings.gkeCluster, *container, *compute, token, stop});
  if (!gke) return fail("--gke-cluster", gke.error());
  return gke;
}

Result<std::unique_ptr<metrics::Profiler>> connectPrometheus(const Settings& settings,
                                                             const std::stop_token& stop) {
  if (settings.prometheusUrl.empty()) return nullptr;
  const auto http = net::connect(settings.prometheusUrl);
  if (!http) return fail("--prometheus-url", http.error());
  return std::make_unique<metrics::Profiler>(*http, settings.tuning.assumptions.profile, stop);
}

net::Response answerProbe(const net::Request& request, const metrics::Exporter& exporter, bool ready) {
  const std::string path = split(request.target, '?').front();
  if (path == "/metrics")
    return {200, {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}}, exporter.render()};
  if (path == "/healthz" || (path == "/readyz" && ready)) return {.body = "ok\n"};
  if (path == "/readyz")
    return {.status = 503, .body = "the API server is out of reach, or the caches are still filling\n"};
  return {.status = 404, .body = "try /healthz, /readyz or /metrics\n"};
}

}  // namespace

Result<> runOperator(const Settings& settings) {
  const TerminationSignals signals;
  const std::stop_source shutdown;
  const auto config = kube::findConfig(settings.kubeconfig, settings.context);
  if (!config) return fail(config.error());
  const std::string space = settings.space.empty() ? config->space : settings.space;
  kube::Lease lease(*config, {space, "trimtab-operator", uniqueIdentity(), settings.leaseDuration});
  const auto cloud = connectCloud(settings, lease, shutdown.get_token());
  if (!cloud) return fail(cloud.error());
  const auto profiler = connectPrometheus(settings, shutdown.get_token());
  if (!profiler) return fail(profiler.error());

  metrics::Exporter exporter;
  kube::Client client(*config, {.stop = shutdown.get_token(),
                                .onReply = [&](int status) { exporter.countApiReply(status); },
                                .mayWrite = [&] { return lease.leads(); }});

  // A standby is ready too, or a rolling update could never finish.
  std::atomic<Role> role = Role::Standby;
  const auto server = net::serve("http://" + settings.listen, [&](const net::Request& request) {
    return answerProbe(request, exporter, lease.reachable() && role != Role::Syncing);
  });
  if (!server) return fail("--listen", server.error());

  bool lost = false;
  std::jthread election([&] {
    log::info("waiting for the lease {}/trimtab-operator", space);
    if (!lease.acquire(shutdown.get_token())) return;
    role = Role::Syncing;
    exporter.setLeader(true);
    std::jthread deciding([&] {
      controllers::Engine engine({client, cloud->get(), profiler->get(), exporter}, settings.tuning,
                                 {space, settings.placeholderImage});
      engine.run(shutdown.get_token(), [&] {
        role = Role::Leading;
        log::info("leading");
      });
    });
    lost = !lease.hold(shutdown.get_token());
    shutdown.request_stop();
    deciding.join();
    if (lost) {
      kill(getpid(), SIGTERM);
    } else {
      lease.release();
    }
  });

  signals.wait();
  shutdown.request_stop();
  election.join();
  if (lost) return fail("lost the lease, and stopped so that another replica can lead");
  log::info("stopped");
  return {};
}

}  // namespace trimtab
