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
    {"e2-standard", "us-central1", {0.0335063}, {0.0201062}, kCalculator},
    {"e2-standard", "us-east1", {0.0335063}, {0.0201062}, kCalculator},
    {"e2-standard", "us-east4", {0.0377344}, {0.0206906}, kCalculator},
    {"e2-standard", "us-east5", {0.0335063}, {0.011625}, kCalculator},
    {"e2-standard", "us-west1", {0.0335063}, {0.0201062}, kCalculator},
    {"e2-standard", "europe-west4", {0.0368875}, {0.0176313}, kCalculator},
    {"e2-standard", "asia-southeast1", {0.0413344}, {0.0215812}, kCalculator},
    {"e2-highmem", "us-central1", {0.0452}, {0.027125}, kCalculator},
    {"e2-highmem", "us-east1", {0.0452}, {0.027125}, kCalculator},
    {"e2-highmem", "us-east4", {0.0509063}, {0.0279125}, kCalculator},
    {"e2-highmem", "us-east5", {0.0452}, {0.0156813}, kCalculator},
    {"e2-highmem", "us-west1", {0.0452}, {0.027125}, kCalculator},
    {"e2-highmem", "europe-west4", {0.0497563}, {0.0237813}, kCalculator},
    {"e2-highmem", "asia-southeast1", {0.0557563}, {0.0291125}, kCalculator},
    {"n2-standard", "us-central1", {0.0485594}, {0.0230297}, kCalculator},
    {"n2-standard", "us-east1", {0.0485594}, {0.0230297}, kCalculator},
    {"n2-standard", "us-east4", {0.0546891}, {0.0125188}, kCalculator},
    {"n2-standard", "us-east5", {0.0485594}, {0.0229766}, kCalculator},
    {"n2-standard", "us-west1", {0.0485594}, {0.0230297}, kCalculator},
    {"n2-standard", "europe-west4", {0.0534578}, {0.0194344}, kCalculator},
    {"n2-standard", "asia-southeast1", {0.0599031}, {0.0233297}, kCalculator},
    {"n2-highmem", "us-central1", {0.0655063}, {0.0310703}, kCalculator},
    {"n2-highmem", "us-east1", {0.0655063}, {0.0310703}, kCalculator},
    {"n2-highmem", "us-east4", {0.0737734}, {0.0168859}, kCalculator},
    {"n2-highmem", "us-east5", {0.0655063}, {0.0309922}, kCalculator},
    {"n2-highmem", "us-west1", {0.0655063}, {0.0310703}, kCalculator},
    {"n2-highmem", "europe-west4", {0.0721141}, {0.0262187}, kCalculator},
    {"n2-highmem", "asia-southeast1", {0.0808062}, {0.0314703}, kCalculator},
    {"n2d-standard", "us-central1", {0.0422453}, {0.0122281}, kCalculator},
    {"n2d-standard", "us-east1", {0.0422453}, {0.0122281}, kCalculator},
    {"n2d-standard", "us-east4", {0.0475797}, {0.0242547}, kCalculator},
    {"n2d-standard", "us-east5", {0.0422453}, {0.00984531}, kCalculator},
    {"n2d-standard", "us-west1", {0.0422453}, {0.0122281}, kCalculator},
    {"n2d-standard", "europe-west4", {0.0465094}, {0.0162797}, kCalculator},
    {"n2d-standard", "asia-southeast1", {0.0521172}, {0.0106922}, kCalculator},
    {"n2d-highmem", "us-central1", {0.0569906}, {0.0164953}, kCalculator},
    {"n2d-highmem", "us-east1", {0.0569906}, {0.0164953}, kCalculator},
    {"n2d-highmem", "us-east4", {0.0641844}, {0.0327187}, kCalculator},
    {"n2d-highmem", "us-east5", {0.0569906}, {0.0132812}, kCalculator},
    {"n2d-highmem", "us-west1", {0.0569906}, {0.0164953}, kCalculator},
    {"n2d-highmem", "europe-west4", {0.0627422}, {0.0219594}, kCalculator},
    {"n2d-highmem", "asia-southeast1", {0.0703047}, {0.0144234}, kCalculator},
    {"c3-standard", "us-central1", {0.0504023}, {0.01235}, kCalculator},
    {"c3-standard", "us-east1", {0.0504023}, {0.01235}, kCalculator},
    {"c3-standard", "us-east4", {0.0504023}, {0.0143114}, kCalculator},
    {"c3-standard", "us-east5", {0.0504023}, {0.0154614}, kCalculator},
    {"c3-standard", "us-west1", {0.0504023}, {0.01235}, kCalculator},
    {"c3-standard", "europe-west4", {0.0529227}, {0.0223432}, kCalculator},
    {"c3-standard", "asia-southeast1", {0.0621818}, {0.0292545}, kCalculator},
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
