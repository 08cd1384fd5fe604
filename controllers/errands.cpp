// The part of Engine that runs on timers and is about no single job or pool.
#include "base/clock.h"
#include "base/log.h"
#include "cloud/billing.h"
#include "controllers/discovery.h"
#include "controllers/engine.h"

namespace trimtab::controllers {
namespace {

constexpr Duration kSweepPause = 1s;
constexpr Duration kPriceLife = 24h;

}  // namespace

bool Engine::begin(Time& at, Time now) {
  const bool due = now >= at;
  if (due) at = kNever;
  wakeBy(at);
  return due;
}

void Engine::sweep(Time now) {
  const Leftovers& leftovers = cluster_.leftovers();
  if (leftovers.pods.empty() && leftovers.nodes.empty()) return;
  if (!begin(sweepAt_, now)) return;
  jobWorkers_.submit([this, leftovers] {
    const auto report = [](const Result<>& done) {
      if (!done) log::warning("cannot clean up after a deleted job or pool: {}", done.error().message);
    };
    for (const Pod& pod : leftovers.pods)
      report(dropOutcomeFinalizer(to_.client, pod.space, pod.view.name, pod.uid));
    for (const std::string& node : leftovers.nodes) {
      report(setHold(to_.client, node, false));
      report(setRetiring(to_.client, node, false));
    }
    mailbox_.post([this] { sweepAt_ = currentTime() + kSweepPause; });
  });
}

void Engine::readProfile(Time now) {
  if (to_.profiler == nullptr || !begin(profileAt_, now)) return;
  std::set<std::string> stepMetrics;
  for (const auto& [uid, entry] : cluster_.jobs().all()) {
    const api::TrainingJob& job = entry.tracked.resource();
    if (job.errors.empty() && job.status.live() != nullptr) stepMetrics.insert(job.spec.progress.metric);
  }
  profileWorker_.submit([this, stepMetrics, now] {
    mailbox_.post([this, now, profile = to_.profiler->read(stepMetrics, now)]() mutable {
      if (profile) {
        to_.exporter.countProfile(now);
      } else {
        to_.exporter.countError("prometheus");
        if (profile_) log::warning("{}", profile.error().message);
      }
      profile_ = std::move(profile);
      profileAt_ = now + tuning_.profileInterval;
      cluster_.jobs().wakeEach([](const api::JobStatus& status) { return !status.finished(); }, now);
    });
  });
}

void Engine::discover(Time now) {
  if (options_.discover.empty() || !begin(discoverAt_, now)) return;
  surveyWorker_.submit([this, fromLabels = cluster_.nodePools()] {
    if (const auto done = discoverPools(to_.client, to_.cloud, fromLabels, options_.discover); !done) {
      to_.exporter.countError("cloud");
      log::warning("{}", done.error().message);
    }
    mailbox_.post(
        [this] { discoverAt_ = currentTime() + lifecycle::kRestingIntervals * tuning_.cloudInterval; });
  });
}

void Engine::readPrices(Time now, const std::stop_token& stop) {
  if (to_.billing == nullptr || !begin(pricesAt_, now)) return;
  surveyWorker_.submit([this, now, stop] {
    mailbox_.post([this, now, prices = cloud::readSkuPrices(*to_.billing, planner::skusOfInterest(), stop)] {
      pricesAt_ = currentTime() + (prices ? kPriceLife : tuning_.mostBackoff);
      if (prices) {
        skuPrices_ = {*prices, formatDate(now)};
      } else {
        to_.exporter.countError("cloud");
        log::warning("{}", prices.error().message);
      }
    });
  });
}

}  // namespace trimtab::controllers
