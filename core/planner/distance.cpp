#include "core/planner/distance.h"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/core.h>

#include "base/quantity.h"
#include "core/planner/model_size.h"
#include "core/planner/stock.h"

namespace trimtab::planner {
namespace {

// A job that says nothing of its size must still not take distance to be free.
constexpr double kAssumedCheckpointGiB = 10;

enum class Continent { NorthAmerica, Europe, Other, Unknown };

// Google's and Amazon's regions both begin with their part of the world.
Continent continentOf(std::string_view region) {
  const auto isOneOf = [&](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view each) { return region.starts_with(each); });
  };
  if (isOneOf({"us-", "northamerica-", "ca-", "mx-"})) return Continent::NorthAmerica;
  if (isOneOf({"europe-", "eu-"})) return Continent::Europe;
  return isOneOf({"asia-", "australia-", "southamerica-", "africa-", "me-", "ap-", "sa-", "af-", "il-"})
             ? Continent::Other
             : Continent::Unknown;
}

// Amazon writes us-east-1 where Google writes us-east1.
bool isAmazons(std::string_view region) { return std::ranges::count(region, '-') > 1; }

double checkpointGiB(const api::JobSpec& spec) {
  if (spec.checkpoint->sizeGiB) return *spec.checkpoint->sizeGiB;
  return spec.model.parameters ? *spec.model.parameters * stateBytesPerParameter(spec.model) / kGibibyte
                               : kAssumedCheckpointGiB;
}

bool isInObjectStorage(const api::JobSpec& spec) {
  constexpr std::array kSchemes{"gs:/", "gcs:/", "s3:/", "s3a:/", "az:/", "abfs:/", "abfss:/", "oci:/"};
  return std::ranges::all_of(spec.variants(), [&](const auto& needs) {
    return std::ranges::any_of(kSchemes,
                               [&](const char* each) { return needs->checkpointPlace.starts_with(each); });
  });
}

// Returns an attempt in the cluster that has the job's checkpoint, or null if none can have been written.
const api::Attempt* lastWriter(const api::JobStatus& status) {
  for (const api::Attempt& each : status.attempts | std::views::reverse) {
    if (each.gangComplete && each.end != api::AttemptEnd::NotStarted) return &each;
  }
  // One of the attempts that the status has dropped may have, and all later ones kept to its cluster.
  const bool hasTrained = status.origin || status.setbacks.furthestStep;
  return hasTrained && !status.attempts.empty() && status.attempts.front().number > 1
             ? &status.attempts.front()
             : nullptr;
}

}  // namespace

double Egress::priceBetween(std::string_view region, std::string_view other) const {
  if (region == other) return 0;
  const auto [nearer, farther] = std::minmax({continentOf(region), continentOf(other)});
  if (farther == Continent::Unknown || isAmazons(region) != isAmazons(other)) return otherCloud;
  if (farther == Continent::Other) return otherRegions;
  return nearer == farther ? withinContinent : transatlantic;
}

std::string localRegionOf(std::span<const Pool* const> pools) {
  for (const Pool* pool : pools) {
    if (pool->spec.inMember()) continue;
    if (std::string region = regionOf(*pool); !region.empty()) return region;
  }
  return "";
}

Transfer transferTo(const api::JobSpec& spec, const Pool& pool, const std::string& localRegion,
                    const Egress& egress) {
  if (!spec.checkpoint || (spec.checkpoint->region.empty() && !pool.spec.inMember()) ||
      !isInObjectStorage(spec))
    return {};
  const std::string& stored = spec.checkpoint->region.empty() ? localRegion : spec.checkpoint->region.str();
  std::string region = regionOf(pool);
  if (region.empty() && !pool.spec.inMember()) region = localRegion.empty() ? stored : localRegion;
  if (!region.empty() && region == stored) return {};
  const double unknown = pool.isGke() ? egress.withinContinent : egress.otherCloud;
  const double price = region.empty() || stored.empty() ? unknown : egress.priceBetween(stored, region);
  const double size = checkpointGiB(spec);
  return {Money::fromUsd(size * price), fromSeconds(size * egress.secondsPerGiB)};
}

Result<> checkCheckpointReach(const api::TrainingJob& job, const std::string& cluster) {
  const api::Attempt* writer = job.spec.checkpoint ? lastWriter(job.status) : nullptr;
  if (writer == nullptr || writer->placement.cluster == cluster || isInObjectStorage(job.spec)) return {};
  return fail(
      fmt::format("the checkpoint was written in cluster {}, and only one in object storage, such as "
                  "gs://BUCKET/PATH, can be read from cluster {}",
                  writer->placement.cluster, cluster));
}

}  // namespace trimtab::planner
