#include "core/planner/prices.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace trimtab::planner {
namespace {

struct Source {
  const char* name;
  const char* date;
};
constexpr Source kCalculator{"Cyclenerd pricing calculator", "2026-07-30"};
constexpr Source kSkyPilot{"SkyPilot catalog 006059e", ""};
constexpr Source kAutoscaler{"GKE cluster autoscaler source", "2026-08-21"};
constexpr Source kQuoted{"Google's price pages as quoted by others", "2026-10"};

// Dollars an hour. Where the host grows in step with the chips, it is folded into their rate.
struct Tariff {
  double perChip = 0;  // It is 0 if no price is published.
  double perCpu = 0;
};

struct Listing {
  std::string_view series;
  std::string_view region;
  Tariff onDemand;
  Tariff spot;
  Source source;
};

// A series' first row is its usual region.
constexpr auto kListings = std::to_array<Listing>({
    {"n1", "us-central1", {0.73}, {0.309}, kSkyPilot},
    {"n1", "us-east1", {0.73}, {0.309}, kSkyPilot},
    {"n1", "us-east4", {0.798}, {0.2739}, kSkyPilot},
    {"n1", "us-west1", {0.73}, {0.309}, kSkyPilot},
    {"n1", "us-west4", {0.798}, {0.2473}, kSkyPilot},
    {"n1", "europe-west4", {0.7858}, {0.4181}, kSkyPilot},
    {"n1", "asia-northeast1", {0.8575}, {0.2931}, kSkyPilot},
    {"n1", "asia-southeast1", {0.8388}, {0.2584}, kSkyPilot},
    {"g2", "us-central1", {0.56, 0.0367}, {0.31476, 0.020636}, kCalculator},
    {"g2", "us-east1", {0.56, 0.0367}, {0.31476, 0.020636}, kCalculator},
    {"g2", "us-east4", {0.55819, 0.036579}, {0.2461, 0.016125}, kCalculator},
    {"g2", "us-west1", {0.56, 0.0367}, {0.31476, 0.020636}, kCalculator},
    {"g2", "us-west4", {0.63077, 0.041332}, {0.36636, 0.024011}, kCalculator},
    {"g2", "europe-west4", {0.58861, 0.038571}, {0.30894, 0.020239}, kCalculator},
    {"g2", "asia-northeast1", {0.71919, 0.047129}, {0.4315, 0.028275}, kCalculator},
    {"g2", "asia-southeast1", {0.6909, 0.045275}, {0.41463, 0.027168}, kCalculator},
    {"a2-highgpu", "us-central1", {3.673388}, {1.928025}, kCalculator},
    {"a2-highgpu", "us-east1", {3.673388}, {1.928025}, kCalculator},
    {"a2-highgpu", "us-west1", {3.673388}, {1.928025}, kCalculator},
    {"a2-highgpu", "us-west4", {3.93435}, {1.816838}, kCalculator},
    {"a2-highgpu", "europe-west4", {3.747975}, {1.692837}, kCalculator},
    {"a2-highgpu", "asia-northeast1", {4.049588}, {2.429675}, kCalculator},
    {"a2-highgpu", "asia-southeast1", {4.013763}, {2.408263}, kCalculator},
    {"a2-megagpu", "us-central1", {3.483719}, {1.828481}, kCalculator},
    {"a2-megagpu", "europe-west4", {3.539163}, {1.598513}, kCalculator},
    {"a2-megagpu", "asia-southeast1", {3.779762}, {2.267863}, kCalculator},
    {"a2-ultragpu", "us-central1", {5.0688}, {2.75955}, kCalculator},
    {"a2-ultragpu", "us-east4", {5.707738}, {2.36725}, kCalculator},
    {"a2-ultragpu", "us-east5", {5.564913}, {1.77785}, kCalculator},
    {"a2-ultragpu", "europe-west4", {5.580913}, {2.945212}, kCalculator},
    {"a2-ultragpu", "asia-southeast1", {6.247687}, {3.248725}, kCalculator},
    {"a3-highgpu", "us-central1", {11.06125}, {6.326187}, kCalculator},
    {"a3-highgpu", "us-east4", {11.069475}, {4.5401}, kCalculator},
    {"a3-highgpu", "us-east5", {12.4479}, {4.659763}, kCalculator},
    {"a3-highgpu", "us-west1", {11.06125}, {6.326187}, kCalculator},
    {"a3-highgpu", "us-west4", {12.456125}, {4.65945}, kCalculator},
    {"a3-highgpu", "europe-west4", {14.067562}, {5.51485}, kCalculator},
    {"a3-highgpu", "asia-northeast1", {15.830425}, {3.23875}, kCalculator},
    {"a3-highgpu", "asia-southeast1", {14.284788}, {6.402337}, kCalculator},
    {"a3-megagpu", "us-central1", {11.675088}, {6.986813}, kQuoted},
    {"a3-megagpu", "us-east4", {11.6172}, {2.9094}, kCalculator},
    {"a3-megagpu", "us-east5", {11.758325}, {4.400362}, kCalculator},
    {"a3-megagpu", "us-west4", {13.073025}, {2.85735}, kCalculator},
    {"a3-megagpu", "europe-west4", {14.7796}, {5.78045}, kCalculator},
    {"a3-megagpu", "asia-northeast1", {14.90955}, {3.71475}, kCalculator},
    {"a3-megagpu", "asia-southeast1", {14.996825}, {6.708938}, kCalculator},
    {"a3-ultragpu", "us-central1", {10.600862}, {6.3593}, kQuoted},
    {"a4", "us-central1", {}, {4.9542}, kQuoted},
    {"ct4p", "us-central2", {3.22}, {0.97}, kAutoscaler},
    {"ct5lp", "us-central1", {1.2}, {0.244925}, kSkyPilot},
    {"ct5lp", "us-south1", {1.416}, {0.5664}, kSkyPilot},
    {"ct5lp", "us-west1", {1.2}, {0.244925}, kSkyPilot},
    {"ct5lp", "us-west4", {1.2}, {0.48}, kSkyPilot},
    {"ct5lp", "europe-west4", {1.56}, {0.444987}, kSkyPilot},
    {"ct5p", "us-central1", {4.2}, {0.8357}, kSkyPilot},
    {"ct5p", "us-east5", {4.2}, {1.68}, kSkyPilot},
    {"ct5p", "europe-west4", {4.2525}, {1.3485}, kSkyPilot},
    {"ct6e", "us-central1", {2.7}, {0.544212}, kSkyPilot},
    {"ct6e", "us-east1", {2.7}, {0.544212}, kSkyPilot},
    {"ct6e", "us-east5", {2.7}, {1.215}, kSkyPilot},
    {"ct6e", "us-south1", {2.7}, {1.35}, kSkyPilot},
    {"ct6e", "europe-west4", {2.97}, {1.037475}, kSkyPilot},
    {"ct6e", "asia-northeast1", {3.24}, {0.943512}, kSkyPilot},
    {"tpu7x", "us-central1", {12}, {}, kQuoted},
});

}  // namespace

Result<Price> listPrice(const Machine& machine, std::string_view region, api::Capacity capacity) {
  const auto* listing = std::ranges::find_if(kListings, [&](const Listing& each) {
    return each.series == machine.series && (region.empty() || each.region == region);
  });
  if (listing == kListings.end()) {
    return fail(fmt::format("the catalog has no price for {} in {}", machine.name, region));
  }
  const bool spot = capacity == api::Capacity::Spot;
  const Tariff& tariff = spot ? listing->spot : listing->onDemand;
  if (tariff.perChip == 0 || (machine.spotOnly && !spot)) {
    return fail(fmt::format("the catalog has no {} price for {}", api::nameOf(capacity), machine.name));
  }
  const std::string date = listing->source.date;
  return Price{HourlyRate::fromUsd(tariff.perChip * machine.chips + tariff.perCpu * machine.cpus),
               fmt::format("list price in {} ({}, {})", listing->region, listing->source.name,
                           date.empty() ? "undated" : date),
               date};
}

std::vector<std::string> regionsOf(const Machine& machine) {
  std::vector<std::string> regions;
  for (const Listing& each : kListings) {
    if (each.series == machine.series) regions.emplace_back(each.region);
  }
  return regions;
}

std::string usualRegion(const Machine& machine) { return regionsOf(machine).front(); }

std::optional<HourlyRate> chipListPrice(std::string_view accelerator, std::string_view region,
                                        api::Capacity capacity) {
  std::optional<HourlyRate> cheapest;
  for (const Machine& machine : allMachines()) {
    if (machine.accelerator != accelerator) continue;
    if (const auto price = listPrice(machine, region, capacity)) {
      const HourlyRate each = price->node * (1.0 / machine.chips);
      cheapest = std::min(each, cheapest.value_or(each));
    }
  }
  return cheapest || region.empty() ? cheapest : chipListPrice(accelerator, "", capacity);
}

}  // namespace trimtab::planner
