// What it costs a job to run far from its checkpoint, and which clusters its checkpoint keeps it out of.
#pragma once

#include <array>
#include <span>

#include "api/training_job.h"
#include "core/planner/pool.h"

namespace trimtab::planner {

// The prices are Google's list prices, in dollars per GiB. docs/platform/clusters.md gives their sources.
struct Egress {
  double withinContinent = 0.02;  // Within North America, or within Europe.
  double transatlantic = 0.05;    // Between those two.
  double otherRegions = 0.08;     // Between any other two regions of one cloud.
  double otherCloud = 0.12;       // To another cloud, or to a data centre.
  double secondsPerGiB = 4;       // A restore from another region is assumed to take this much longer.

  double priceBetween(std::string_view region, std::string_view other) const;
};

struct EgressSetting {
  const char* name;
  double Egress::* value;
  const char* meaning;
};

// The operator's flags, plan's assumptions and a scenario's fields all have these names.
inline constexpr std::array kEgressSettings{
    EgressSetting{"region-egress-usd", &Egress::withinContinent,
                  "per GiB, to another region within North America or Europe"},
    EgressSetting{"transatlantic-egress-usd", &Egress::transatlantic,
                  "per GiB, between North America and Europe"},
    EgressSetting{"distant-egress-usd", &Egress::otherRegions, "per GiB, between any other regions"},
    EgressSetting{"cloud-egress-usd", &Egress::otherCloud, "per GiB, to another cloud or a data centre"},
    EgressSetting{"restore-seconds-per-gib", &Egress::secondsPerGiB,
                  "to read a checkpoint from another region"}};
inline constexpr double kMaxEgressSetting = 3600;

// One save or one restore.
struct Transfer {
  Money cost;
  Duration time{};
};

// Returns the region of the first local pool that has one, or an empty string.
std::string localRegionOf(std::span<const Pool* const> pools);

// `localRegion` is where the checkpoint is, unless the spec says. Any region may be unknown, and so empty.
Transfer transferTo(const api::JobSpec& spec, const Pool& pool, const std::string& localRegion,
                    const Egress& egress);

// Fails if the job's checkpoint is in another cluster, and cannot be read from this one.
Result<> checkCheckpointReach(const api::TrainingJob& job, const std::string& cluster);

}  // namespace trimtab::planner
