// What /metrics shows. docs/monitoring.md lists it. Safe to use from several threads.
#pragma once

#include <functional>
#include <memory>

#include "api/accelerator_pool.h"
#include "api/training_job.h"

namespace trimtab::metrics {

// One finding of a report.
struct Saving {
  Labels labels;
  double usd = 0;
};

// How many jobs and pools go on spending while the operator only observes.
struct Unmanaged {
  int jobs = 0;
  int pools = 0;
};

class Exporter {
 public:
  Exporter();
  ~Exporter();

  void show(const api::TrainingJob& job);
  void show(const api::AcceleratorPool& pool);
  void show(const Unmanaged& unmanaged);
  // In place of those shown before.
  void show(const std::vector<Saving>& savings);
  // Drops the series of a job or pool that is gone.
  void hide(const std::string& uid);

  void setLeader(bool leading);
  void setQueueDepth(std::size_t batches);
  void countApiReply(int status);
  void countError(const std::string& source);
  void countProfile(Time at);
  void observePass(double seconds);

  // In Prometheus's text format.
  std::string render() const;
  // The same, piece by piece.
  void render(const std::function<void(std::string_view)>& write) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace trimtab::metrics
