// How a driver sets up the Reconciler.
#pragma once

#include <algorithm>
#include <functional>

#include "api/accelerator_pool.h"
#include "api/training_job.h"
#include "core/state/tuning.h"

namespace trimtab::core {

// Lets a driver follow jobs and pools between status writes, as the exported metrics do. Any may be unset.
struct Observer {
  std::function<void(const api::TrainingJob&)> jobDecided;
  std::function<void(const api::TrainingJob&)> jobDeleted;
  std::function<void(const api::AcceleratorPool&)> poolDecided;
  std::function<void(const api::AcceleratorPool&)> poolDeleted;
};

struct ReconcilerOptions {
  Tuning tuning;
  std::string ownNamespace;             // Placeholder pods live here.
  std::vector<std::string> namespaces;  // Only jobs in these are served, or all if there are none.
  bool refreshesPrices = false;         // PricesRead events will come.
  Observer observer;
  bool readsLogs = false;    // The driver will carry out log requests.
  bool checksPools = false;  // The driver will carry out CheckPool.
  std::vector<std::string> ledgerLabels{
      "team"};                       // The ledger keeps spend by these. The first names a job's team.
  std::vector<std::string> members;  // A ClusterLink will come for each of these clusters.

  bool serves(const std::string& ns) const {
    return namespaces.empty() || std::ranges::count(namespaces, ns) > 0;
  }
};

}  // namespace trimtab::core
