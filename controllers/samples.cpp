#include "controllers/samples.h"

#include <cmath>

namespace trimtab::controllers {
namespace {

core::MetricsSample sampleOf(const api::TrainingJob& job, const metrics::Profile& profile,
                             const core::PodIndex& pods) {
  const int attempt = job.status.live()->number;
  std::vector<std::string> names;
  for (const core::PodInfo* pod : pods.ofJob(job.meta)) {
    if (pod->own->jobUid == job.meta.uid && pod->own->view.attempt == attempt)
      names.push_back(pod->own->view.name);
  }
  const auto isExporter = [&](const api::NamespacedName& reporter) { return pods.mayBeExporter(reporter); };
  const metrics::Figures figures = profile.of(job.meta.ns, names, job.spec.progress.metric, isExporter);
  const Duration lag = figures.step ? figures.stepAge : figures.usageAge;
  core::MetricsSample sample{.attempt = attempt,
                             .at = profile.at() - lag,
                             .stepsPerSecond = figures.stepsPerSecond,
                             .compute = figures.compute,
                             .memory = figures.memory,
                             .lag = lag,
                             .usageLag = std::max(0ms, figures.usageAge - lag),
                             .busy = figures.busy};
  if (figures.step) sample.step = std::llround(*figures.step);
  return sample;
}

bool runsIn(const api::TrainingJob& job, const std::string& cluster) {
  return job.status.live() != nullptr && job.status.live()->placement.cluster == cluster;
}

}  // namespace

std::set<std::string> stepMetricsOf(const core::ClusterCache& cache, const std::string& cluster) {
  std::set<std::string> names;
  for (const core::JobEntry* entry : cache.jobs().active()) {
    const api::TrainingJob& job = entry->job();
    if (job.errors.empty() && runsIn(job, cluster)) names.insert(job.spec.progress.metric);
  }
  return names;
}

core::MetricsRead samplesOf(const metrics::Profile& profile, const core::ClusterCache& cache,
                            const std::string& cluster) {
  core::MetricsRead read{.at = profile.at()};
  read.samples.reserve(cache.jobs().active().size());
  for (const core::JobEntry* entry : cache.jobs().active()) {
    const api::TrainingJob& job = entry->job();
    if (runsIn(job, cluster))
      read.samples.emplace_back(job.meta.uid, sampleOf(job, profile, cache.in(cluster).pods));
  }
  return read;
}

}  // namespace trimtab::controllers
