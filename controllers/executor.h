// Carries out the Reconciler's batches as API calls, in the order that core/reconciler/batch.h lays down.
#pragma once

#include "controllers/connections.h"
#include "controllers/passed_pods.h"
#include "controllers/pool_calls.h"
#include "core/reconciler/batch.h"
#include "core/reconciler/events.h"

namespace trimtab::controllers {

struct Executed {
  lifecycle::BatchResult result;
  std::optional<lifecycle::CloudRead> cloud;  // A pool's batch ends with a fresh look if it used the cloud.
};

// Its calls block, and may come from several threads.
class Executor {
 public:
  Executor(const Connections& connections, PlaceholderOptions placeholders, Duration cordonSettle)
      : to_(connections), placeholders_(std::move(placeholders)), cordonSettle_(cordonSettle) {}

  Executed operator()(const lifecycle::JobBatch& batch);
  Executed operator()(const lifecycle::PoolBatch& batch);
  Executed operator()(const lifecycle::CleanupBatch& batch);

 private:
  template <class Batch, class Calls>
  lifecycle::BatchResult run(const Batch& batch, const char* plural, Calls& calls,
                             const std::function<void()>& onStored);

  Connections to_;
  PlaceholderOptions placeholders_;
  Duration cordonSettle_;
  PassedPods passedPods_;
};

}  // namespace trimtab::controllers
