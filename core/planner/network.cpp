#include "core/planner/network.h"

#include <algorithm>
#include <cmath>

#include "base/quantity.h"
#include "core/planner/catalog.h"
#include "core/planner/model_size.h"

namespace trimtab::planner {
namespace {

// Collectives reach this share of a link's rating. One user measured 160 of an A3 High's 200 Gbit/s.
constexpr double kLinkEfficiency = 0.8;
// No PCIe is faster than this many GB/s, and no NVLink is as slow.
constexpr double kFastestPcie = 64;
// A chip that the catalog does not list gets PCIe 3 and a common network card, so that it is never flattered.
constexpr double kUnlistedLinkGBps = 16;
constexpr Network kUnlistedNetwork{.tcp = 10};
// An adapter has about this share of the model's parameters.
constexpr double kAdapterShare = 0.01;
// A chip works on about this many tokens at once, and accumulates gradients over the rest.
constexpr double kTokensPerMicrobatch = 16384;

const Network& networkOf(const Shape& shape) {
  const Network* listed = findNetwork(shape.accelerator, shape.chips / shape.nodes);
  return listed != nullptr ? *listed : kUnlistedNetwork;
}

// In a ring, each member sends all but its own part.
double ringSeconds(double bytes, double members, double bytesPerSecond) {
  return bytes * (1 - 1 / members) / (bytesPerSecond * kLinkEfficiency);
}

double bytesPerSecond(double gigabits) { return gigabits * 1e9 / 8; }

int slicesOf(const api::JobSpec& spec, const Shape& shape) {
  return spec.tpu && api::familyOf(shape.accelerator) == api::Family::Tpu ? spec.tpu->slices : 1;
}

}  // namespace

Link linkOf(const api::JobSpec& spec, const Shape& shape) {
  if (shape.chips == 1) return Link::None;
  if (api::familyOf(shape.accelerator) == api::Family::Tpu)
    return slicesOf(spec, shape) > 1 ? Link::Tcp : Link::Ici;
  if (shape.nodes > 1)
    return spec.needsOn(shape.accelerator).gpuDirect && networkOf(shape).gpuDirect > 0 ? Link::GpuDirect
                                                                                       : Link::Tcp;
  const Chip* chip = findChip(shape.accelerator);
  return chip != nullptr && chip->linkGBps > kFastestPcie ? Link::NvLink : Link::Pcie;
}

double communicationSeconds(const api::JobSpec& spec, const Shape& shape) {
  if (shape.chips == 1) return 0;
  const auto [parameters, tokens, operations] = likelyStep(spec);
  const api::Model& model = spec.model;
  const Chip* chip = findChip(shape.accelerator);
  const double link = (chip != nullptr ? chip->linkGBps : kUnlistedLinkGBps) * 1e9;
  const Network& network = networkOf(shape);
  // An all-reduce sends the gradients twice.
  const double gradients = parameters * (model.precision == api::Precision::Fp32 ? 4 : 2) *
                           (model.method == api::Method::Full ? 1 : kAdapterShare);
  double bytes = 2 * gradients;

  if (const int slices = slicesOf(spec, shape); slices > 1) {
    const double chips = std::max(1, shape.chips / slices);
    const double hosts = std::max(1.0, chips / std::max(1, network.chipsPerNode));
    return ringSeconds(bytes, chips, link) + ringSeconds(bytes / hosts, slices, bytesPerSecond(network.tcp));
  }
  const double chips = static_cast<double>(shape.chips) / shape.nodes;
  if (shape.nodes == 1) return ringSeconds(bytes, chips, link);

  const double nodesToHoldIt =
      chip != nullptr ? parameters * stateBytesPerParameter(model) / (chips * chip->memoryGiB * kGibibyte)
                      : 1;
  const bool direct = linkOf(spec, shape) == Link::GpuDirect;
  if (direct) {
    // Runs that are set up for GPUDirect, like the published ones, split a large model into pipeline stages.
    bytes /= std::clamp<double>(nodesToHoldIt, 1, shape.nodes);
  } else if (nodesToHoldIt > 1) {
    // Others shard it, and gather the weights again for the forward and the backward pass of each microbatch.
    const double microbatch = std::max(kTokensPerMicrobatch, sequenceLength(spec.work).value_or(0));
    bytes = (2 * parameters * weightBytesPerParameter(model) + gradients) *
            std::max(1.0, tokens / shape.chips / microbatch);
  }
  return ringSeconds(bytes, chips, link) +
         ringSeconds(bytes, shape.nodes, bytesPerSecond(direct ? network.gpuDirect : network.tcp));
}

}  // namespace trimtab::planner
