#include "controllers/periodic_tasks.h"

#include "base/clock.h"
#include "base/log.h"
#include "clients/google/billing.h"
#include "controllers/discovery.h"
#include "controllers/samples.h"
#include "core/planner/stock.h"
#include "core/reconciler/node_pools.h"

namespace trimtab::controllers {
namespace {

constexpr Duration kAdviceInterval = 1h;

bool take(Time& dueAt, Time now) {
  const bool due = now >= dueAt;
  if (due) dueAt = kNever;
  return due;
}

}  // namespace

PeriodicTasks::PeriodicTasks(const Connections& connections, const ClusterAccess& cluster, Mailbox& mailbox,
                             core::Reconciler& reconciler, const core::Tuning& tuning,
                             core::DiscoveryPatterns discover)
    : to_(connections),
      cluster_(cluster),
      mailbox_(mailbox),
      reconciler_(reconciler),
      tuning_(tuning),
      patterns_(std::move(discover)) {
  if (cluster_.profiler == nullptr)
    reconciler_.apply(
        core::MetricsRead{.error = cluster.isMember()
                                       ? "member " + cluster.name +
                                             " has neither prometheus.url nor prometheus.cluster"
                                       : "the operator has no --prometheus-url"},
        cluster.name);
}

Time PeriodicTasks::startDue(Time now, const std::stop_token& stop) {
  // Without its pods and nodes, a member's readings could not be matched, and its pools would seem to be
  // gone.
  if (!state().link.usable()) return kNever;
  if (take(metricsAt_, now)) readMetrics(now);
  if (take(discoveryAt_, now)) discover();
  if (take(pricesAt_, now)) readPrices(now, stop);
  if (take(adviceAt_, now)) readCapacityAdvice(now);
  return std::min({metricsAt_, discoveryAt_, pricesAt_, adviceAt_});
}

void PeriodicTasks::readMetrics(Time now) {
  metricsWorker_.submit([this, now, stepMetrics = stepMetricsOf(reconciler_.cluster(), cluster_.name)] {
    mailbox_.post([this, now, profile = cluster_.profiler->read(stepMetrics, now)] {
      metricsAt_ = now + tuning_.profileInterval;
      if (profile) {
        if (!cluster_.isMember()) to_.exporter.countProfile(now);
        return reconciler_.apply(samplesOf(*profile, reconciler_.cluster(), cluster_.name), cluster_.name);
      }
      to_.exporter.countError("prometheus");
      if (state().metricsError.value_or("").empty())
        log::warning("{}", core::aboutCluster(cluster_.name, profile.error().message));
      reconciler_.apply(
          core::MetricsRead{.at = now, .error = core::aboutCluster(cluster_.name, profile.error().message)},
          cluster_.name);
    });
  });
}

void PeriodicTasks::discover() {
  const core::ClusterState& cluster = state();
  cloudWorker_.submit([this, fromLabels = core::nodePoolsOf(cluster.nodes),
                       sources = core::withRegion(cluster.capacity.sources(), cluster.nodes)] {
    if (const auto done = discoverPools(to_.client, cluster_, fromLabels, sources, patterns_); !done) {
      to_.exporter.countError("cloud");
      log::warning("{}", core::aboutCluster(cluster_.name, done.error().message));
    }
    mailbox_.post([this] { discoveryAt_ = currentTime() + tuning_.restingInterval(); });
  });
}

void PeriodicTasks::readCapacityAdvice(Time now) {
  std::erase_if(advisedAt_, [&](const auto& each) { return each.second + kAdviceInterval <= now; });
  for (const auto& [uid, entry] : reconciler_.cluster().pools()) {
    const planner::Pool& pool = entry.pool;
    if (pool.spec.cluster != cluster_.name || !planner::isCoveredByAdvice(pool) ||
        !advisedAt_.emplace(uid, now).second)
      continue;
    cloudWorker_.submit(
        [this, poolUid = uid,
         question = google::SpotQuestion{pool.spec.machineType, planner::regionOf(pool), pool.zones}] {
          const auto advice = cluster_.cloud->advise(question);
          if (!advice) {
            to_.exporter.countError("cloud");
            log::warning("{}", advice.error().message);
          }
          mailbox_.post([this, read = core::CapacityAdviceRead{
                                   poolUid, advice ? std::optional(*advice) : std::nullopt}] {
            reconciler_.apply(read);
          });
        });
  }
  cloudWorker_.submit(
      [this] { mailbox_.post([this] { adviceAt_ = currentTime() + tuning_.restingInterval(); }); });
}

void PeriodicTasks::readPrices(Time now, const std::stop_token& stop) {
  cloudWorker_.submit([this, now, stop] {
    mailbox_.post([this, now, prices = google::readSkuPrices(*to_.billing, planner::skusOfInterest(), stop)] {
      pricesAt_ = currentTime() + (prices ? core::Tuning::kPriceInterval : tuning_.maxBackoff);
      if (prices) return reconciler_.apply(core::PricesRead{{*prices, formatDate(now)}});
      to_.exporter.countError("cloud");
      log::warning("{}", prices.error().message);
    });
  });
}

}  // namespace trimtab::controllers
