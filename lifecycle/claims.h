// What a job has, or has been promised, in each pool.
#pragma once

#include <map>

#include "api/training_job.h"

namespace trimtab::lifecycle {

struct Claim {
  // A queued job holds nothing, but keeps less urgent ones from taking what comes free.
  enum class Stage { Queued, Overdue, Unchecked, Target, Starting, Running };

  std::string jobUid;
  api::Placement placement;            // the part in one pool
  std::vector<std::string> nodeNames;  // of the whole gang; empty while a target waits
  Time since;
  Stage stage = Stage::Target;
  int priority = 0;
  api::Demand demand;
  bool movable = false;     // an attempt that could make way
  std::optional<Time> eta;  // roughly
  std::string vacates;      // for a target that consolidates, the node that it is to free

  bool operator==(const Claim&) const = default;
};

// A PersistentVolumeClaim.
struct VolumeView {
  bool missing = false;
  bool oneNode = false;  // by its access modes
  std::optional<api::NodeRule> nodes;
};
using Volumes = std::map<std::string, VolumeView>;

// The pod's own demand, and its volumes'.
api::Demand demandOf(const api::TrainingJob& job, const std::string& accelerator, const Volumes& volumes);

// The live attempt's, the target's, and the place in a queue.
std::vector<Claim> claimsOf(const api::TrainingJob& job, int priority = 0, const Volumes& volumes = {});

// True if the change gives nothing back and asks no pool for anything, so that no other job, and no node,
// waits on it.
bool onlyFirmsUp(const std::vector<Claim>& before, const std::vector<Claim>& after);

}  // namespace trimtab::lifecycle
