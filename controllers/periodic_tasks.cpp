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

PeriodicTasks::PeriodicTasks(const Connections& connections, Mailbox& mailbox, core::Reconciler& reconciler,
                             const core::Tuning& tuning, core::DiscoveryPatterns discover)
    : to_(connections),
      mailbox_(mailbox),
      reconciler_(reconciler),
      tuning_(tuning),
      patterns_(std::move(discover)) {
  if (to_.profiler == nullptr)
    reconciler_.apply(core::MetricsRead{.error = "the operator has no --prometheus-url"});
}

Time PeriodicTasks::startDue(Time now, const std::stop_token& stop) {
  if (take(metricsAt_, now)) readMetrics(now);
  if (take(discoveryAt_, now)) discover();
  if (take(pricesAt_, now)) readPrices(now, stop);
  if (take(adviceAt_, now)) readCapacityAdvice(now);
  return std::min({metricsAt_, discoveryAt_, pricesAt_, adviceAt_});
}

void PeriodicTasks::readMetrics(Time now) {
  metricsWorker_.submit([this, now, stepMetrics = stepMetricsOf(reconciler_.cluster())] {
    mailbox_.post([this, now, profile = to_.profiler->read(stepMetrics, now)] {
      metricsAt_ = now + tuning_.profileInterval;
      if (profile) {
        to_.exporter.countProfile(now);
        return reconciler_.apply(samplesOf(*profile, reconciler_.cluster()));
      }
      to_.exporter.countError("prometheus");
      if (reconciler_.cluster().metricsError().value_or("").empty())
        log::warning("{}", profile.error().message);
      reconciler_.apply(core::MetricsRead{.at = now, .error = profile.error().message});
    });
  });
}

void PeriodicTasks::discover() {
  const core::ClusterCache& cluster = reconciler_.cluster();
  cloudWorker_.submit([this, fromLabels = core::nodePoolsOf(cluster.nodes()),
                       sources = core::withRegion(cluster.capacity().sources(), cluster.nodes())] {
    if (const auto done = discoverPools(to_.client, to_.cloud, fromLabels, sources, patterns_); !done) {
      to_.exporter.countError("cloud");
      log::warning("{}", done.error().message);
    }
    mailbox_.post([this] { discoveryAt_ = currentTime() + tuning_.restingInterval(); });
  });
}

void PeriodicTasks::readCapacityAdvice(Time now) {
  std::erase_if(advisedAt_, [&](const auto& each) { return each.second + kAdviceInterval <= now; });
  for (const auto& [uid, entry] : reconciler_.cluster().pools()) {
    const planner::Pool& pool = entry.pool;
    if (!planner::isCoveredByAdvice(pool) || !advisedAt_.emplace(uid, now).second) continue;
    cloudWorker_.submit(
        [this, poolUid = uid,
         question = google::SpotQuestion{pool.spec.machineType, planner::regionOf(pool), pool.zones}] {
          const auto advice = to_.cloud->advise(question);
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
