// Carries out the Reconciler's batches as API calls, in the order that core/reconciler/batch.h lays down.
#pragma once

#include "controllers/connections.h"
#include "controllers/dry_run_cache.h"
#include "controllers/pool_calls.h"
#include "core/reconciler/batch.h"
#include "core/reconciler/events.h"

namespace trimtab::controllers {

struct Executed {
  core::BatchResult result;
  std::optional<core::CloudRead> cloud;  // A pool's batch ends with a fresh look if it used the cloud.
};

// Its calls block, and may come from several threads.
class Executor {
 public:
  // The clusters must outlive it.
  Executor(const Connections& connections, const Clusters& clusters, PlaceholderOptions placeholders,
           Duration cordonSettle)
      : to_(connections),
        clusters_(clusters),
        placeholders_(std::move(placeholders)),
        cordonSettle_(cordonSettle) {}

  Executed operator()(const core::JobBatch& batch);
  Executed operator()(const core::PoolBatch& batch);
  Executed operator()(const core::CleanupBatch& batch);

 private:
  template <class Batch, class Perform>
  core::BatchResult run(const Batch& batch, const char* plural, const Perform& perform,
                        const std::function<void()>& onStored);

  Connections to_;
  const Clusters& clusters_;
  PlaceholderOptions placeholders_;
  Duration cordonSettle_;
  DryRunCache dryRuns_;
};

}  // namespace trimtab::controllers
