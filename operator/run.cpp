#include "operator/run.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <random>

#include "base/text.h"
#include "clients/http/gzip.h"
#include "clients/kube/lease.h"
#include "controllers/engine.h"
#include "operator/memory.h"
#include "operator/observe.h"
#include "operator/outside.h"

namespace trimtab {
namespace {

enum class Role { Standby, Syncing, Leading };

std::string uniqueIdentity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}_{:08x}", host.data(), std::random_device()());
}

// The server keeps a connection's last reply, and with 5,000 jobs the plain text is 10 MB.
http::Response answerScrape(const http::Request& request, const metrics::Exporter& exporter) {
  http::Response response{200, {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}}};
  if (valueOf(request.headers, "accept-encoding").find("gzip") == std::string::npos) {
    response.body = exporter.render();
  } else {
    response.headers["content-encoding"] = "gzip";
    response.body = http::gzip([&](const http::Sink& write) { exporter.render(write); });
  }
  return response;
}

http::Response answerProbe(const http::Request& request, const metrics::Exporter& exporter, bool ready) {
  const std::string path = split(request.target, '?').front();
  if (path == "/metrics") return answerScrape(request, exporter);
  if (path == "/healthz" || (path == "/readyz" && ready)) return {.body = "ok\n"};
  if (path == "/readyz")
    return {.status = 503, .body = "the API server is out of reach, or the caches are still filling\n"};
  return {.status = 404, .body = "try /healthz, /readyz or /metrics\n"};
}

}  // namespace

Result<> runOperator(const Settings& settings) {
  const TerminationSignals signals;
  const std::jthread trimming = keepMemoryTight();
  const std::stop_source shutdown;
  const auto config = kube::findConfig(settings.kubeconfig, settings.context);
  if (!config) return fail(config.error());
  const std::string ns = settings.ns.empty() ? config->ns : settings.ns;
  kube::Lease lease(*config, {ns, "trimtab-operator", uniqueIdentity(), settings.leaseDuration});
  const auto leads = [&] { return lease.leads(); };
  const auto outside = connectOutside(settings, leads, shutdown.get_token());
  if (!outside) return fail(outside.error());

  metrics::Exporter exporter(settings.ledgerLabels.front());
  kube::Client client(*config, {.stop = shutdown.get_token(),
                                .onReply = [&](int status) { exporter.countApiReply(status); },
                                .mayWrite = leads});

  // A standby is ready too, or a rolling update could never finish.
  std::atomic<Role> role = Role::Standby;
  const auto server = http::serve("http://" + settings.listen, [&](const http::Request& request) {
    return answerProbe(request, exporter, lease.reachable() && role != Role::Syncing);
  });
  if (!server) return fail("--listen", server.error());

  bool lost = false;
  std::jthread election([&] {
    log::info("waiting for the lease {}/trimtab-operator", ns);
    if (!lease.acquire(shutdown.get_token())) return;
    role = Role::Syncing;
    exporter.setLeader(true);
    std::jthread deciding([&] {
      if (settings.observe) {
        role = Role::Leading;
        return observe(client, outside->local.profiler->prometheus(), exporter, settings,
                       shutdown.get_token());
      }
      controllers::Engine engine({client, exporter, outside->billing.get()}, {settings.tuning,
                                                                              {ns, settings.placeholderImage},
                                                                              settings.discover,
                                                                              settings.namespaces,
                                                                              !settings.noLogs,
                                                                              settings.ledgerLabels,
                                                                              outside->local,
                                                                              outside->members,
                                                                              leads});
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
