// What one run is made of: the pools, which are always the same, and its jobs and faults, which are not.
#pragma once

#include <iosfwd>
#include <set>

#include "api/accelerator_pool.h"
#include "api/training_job.h"
#include "core/state/tuning.h"

namespace trimtab::invariants {

inline constexpr Duration kTick = 10s;
inline constexpr int kStormTicks = 200;
inline constexpr const char* kUnpricedPool = "unpriced";
inline constexpr const char* kHandedOverPool = "handed-over";
inline constexpr const char* kFarSlicePool = "far-slice";  // It is in another zone than the other slices.
inline constexpr const char* kOwnNamespace = "trimtab-system";
inline constexpr const char* kMember = "west";
inline constexpr const char* kUrgent = "urgent";  // A PriorityClass.

// Only the jobs of this namespace may use flex-start and ComputeClasses, so that the other pools keep their
// share.
inline constexpr const char* kModernNamespace = "modern";
// This namespace has a ResourceQuota of so many GPUs.
inline constexpr const char* kLimitedNamespace = "limited";
inline constexpr int kQuotaChips = 8;
// This namespace has a default LocalQueue. Each of these pools has a flavor of its name, with a quota of so
// many GPUs.
inline constexpr const char* kQueuedNamespace = "queued";
inline constexpr std::array kFlavors{"spot", "on-demand"};
inline constexpr int kFlavorChips = 8;

struct Fault {
  enum class Kind {
    GracefulPreemption,
    AbruptPreemption,
    Partition,
    Eviction,
    PodDeletion,
    TrainerFailure,
    BadImage,
    PodRefusals,
    Stockout,
    CloudOutage,
    AutoscalingOn,
    ForeignPod,
    Suspend,
    MissingSamples,
    StaleSamples,
    EarlierSamples,
    PrometheusDown,
    PodWatchLag,
    NodeWatchLag,
    ResourceWatchLag,
    ApiErrors,
    SlowCalls,
    Maintenance,
    KueueEviction,
    Crash,
    Count
  };
  // Moments that are too short for a fault at a random time to hit often.
  enum class Cue { AnyTime, Securing, Starting, Stopping, Retiring, Count };

  Kind kind = Kind::Crash;
  int tick = 0;  // it strikes at the first cue from then on
  Cue cue = Cue::AnyTime;
  int victim = 0;
  int ticks = 1;  // how long it lasts
};

// What is wrong with a job that can never run.
enum class Defect {
  None,
  MissingConfigMap,
  MissingSecret,
  MissingImage,
  UnboundClaim,
  Unschedulable,
  EndlessInit,
  Crash,
  OwnLimit,
  HostMemory,
  ChipMemory,
  NodePressure,
  Hang,
  Count
};

struct Arrival {
  int kind = 0;  // an index into jobKinds()
  int tick = 0;
  Defect defect = Defect::None;  // If it has one, its kind does not matter.
};

// The operator loses the member's API server, while all goes on there.
struct LinkCut {
  int tick = 0;
  Fault::Cue cue =
      Fault::Cue::AnyTime;  // It waits for a job that is at this point, and has something in the member.
  int ticks = 1;
  bool losesVms = false;  // The member's VMs are deleted meanwhile, apart from those of a Fixed pool.
};

struct Scenario {
  std::vector<Arrival> jobs;
  std::vector<Fault> faults;
  int spotStockoutTicks = 0;          // from the start, which strands jobs where they will want to move
  unsigned seed = 0;                  // for delays, and the order of calls
  std::set<std::string> memberPools;  // These are in the member cluster. If there are any, jobs may use both.
  std::vector<LinkCut> cuts;
  bool screens = false;  // The operator treats every queue as a long one.
};

const std::vector<api::AcceleratorPool>& poolKinds();
const std::vector<api::TrainingJob>& jobKinds();
// Short, so that a job of half an hour is measured and moved.
core::Tuning quickTuning();

const char* nameOf(Fault::Kind kind);
std::ostream& operator<<(std::ostream& out, const Scenario& scenario);

}  // namespace trimtab::invariants
