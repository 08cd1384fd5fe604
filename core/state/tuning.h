// The settings that the core's decisions depend on. The operator has a flag for most of them.
#pragma once

#include "core/planner/ranking.h"

namespace trimtab::core {

struct Tuning {
  planner::Assumptions assumptions;
  // How often Prometheus is queried.
  Duration profileInterval = 60s;
  // How often a status is written when only its figures have changed.
  Duration statusInterval = 60s;
  // The pause after a trainer's first failure. It doubles with each further one.
  Duration retryDelay = 10s;
  // The pause after a pool first fails to supply nodes. It doubles too.
  Duration stockoutBackoff = 1min;
  // Neither pause grows beyond this, so that a recovery is noticed soon.
  Duration maxBackoff = 5min;
  // After a gang has waited this long for a full pool, chips are gathered for it.
  Duration starvationTimeout = 1h;
  // While no more jobs wait than this, each change steps them all. Beyond it, they are screened first. The
  // same goes for the active jobs, when a pool is edited.
  std::size_t shortQueue = 64;
  // Whether a job may have others save and make room for it.
  bool preemption = true;
  // How often a node pool is read while it is changing.
  Duration cloudInterval = 5s;
  // An attempt gives up its nodes after this long if it lacks something that only its owner can supply, such
  // as its image.
  Duration imagePullTimeout = 3min;
  // The scheduler may still bind pods to a node for this long after it is cordoned.
  Duration cordonSettle = 2s;
  // This long before its maintenance, a node takes no more jobs, and its own jobs leave.
  Duration maintenanceLead = 1h;
  // This limits the harm of a mistake in one pool. A slice counts as one removal.
  int removalsPerMinute = 20;
  // Whether Google is asked what to expect of each spot pool.
  bool capacityAdvice = false;
  // Before an uninstall, jobs save and wait, and pools empty.
  bool draining = false;

  // A job that has waited this long goes before any later one of its priority, whatever their deadlines.
  Duration maxOvertaking() const { return 12 * starvationTimeout; }
  // How often a node pool is read while nothing in it is changing, and how often discovery runs.
  Duration restingInterval() const { return 12 * cloudInterval; }
  // Google changes spot prices at most once a day.
  static constexpr Duration kPriceInterval = 24h;
};

}  // namespace trimtab::core
