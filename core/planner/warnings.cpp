#include "core/planner/warnings.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/planner/model_size.h"
#include "core/planner/network.h"
#include "core/planner/prices.h"
#include "core/planner/prior.h"
#include "core/planner/stock.h"

namespace trimtab::planner {

std::string portingWarning(const api::JobSpec& spec, const api::Placement& placement) {
  if (placement.family() != api::Family::Tpu) return "";
  if (spec.model.method == api::Method::Qlora)
    return "The usual QLoRA libraries, such as bitsandbytes, need CUDA and do not run on TPUs; remove "
           "spec.tpu unless the trainer has been ported";
  if (spec.framework == api::Framework::PyTorch)
    return "PyTorch runs on TPUs only through PyTorch/XLA, without CUDA kernels such as FlashAttention, so "
           "the trainer may need porting";
  if (spec.framework == api::Framework::Other && spec.gpu)
    return "A trainer runs on TPUs only if it uses XLA, as JAX does, so it may need porting; spec.framework "
           "does not say";
  return "";
}

std::string priceWarning(const Pool& pool) {
  if (!pool.price) return "";
  if (pool.price->doubtful)
    return "This spot price is doubtful, because it is so far below the on-demand price";
  const bool listed = !pool.spec.nodeHourly && pool.spec.capacity == api::Capacity::Spot;
  if (!listed || pool.family() != api::Family::Tpu) return "";
  return "This spot price is doubtful, because the catalog's spot prices for TPUs each have one source and "
         "may flatter them; check it with Google";
}

std::string modelWarning(const api::JobSpec& spec) {
  if (spec.work.expectedRuntime || !operationsPerStep(spec)) return "";
  if (isSparse(spec.model) && !spec.model.activeParameters && !spec.work.flopsPerStep)
    return "These figures are upper bounds, because every parameter is counted for every token; give "
           "spec.model.activeParameters";
  if (spec.model.architecture == api::Architecture::Transformer && !isTransformer(spec))
    return "The model is taken not to be a transformer, and so to use its chips poorly; if it is one, give "
           "spec.work.tokensPerStep";
  return "";
}

std::string networkWarning(const api::JobSpec& spec, const api::Placement& placement) {
  constexpr double kNoticeable = 0.2;
  const Shape shape = shapeOf(placement);
  if (linkOf(spec, shape) == Link::Tcp && !spec.model.parameters)
    return "The chips talk over TCP, and their traffic is only a guess without spec.model.parameters";
  const double lost = shareLostToNetwork(spec, shape);
  if (lost < kNoticeable) return "";
  return fmt::format("The chips should spend about {:.0f}% of each step waiting for each other over {}",
                     100 * lost, api::nameOf(linkOf(spec, shape)));
}

std::string regionWarning(const api::JobSpec& spec) {
  // The catalog has only Google's regions.
  const auto isGoogles = [](const auto& needs) { return needs->checkpointPlace.starts_with("gs:/"); };
  if (!spec.checkpoint || spec.checkpoint->region.empty() || std::ranges::none_of(spec.variants(), isGoogles))
    return "";
  const std::string& region = spec.checkpoint->region;
  const auto isSoldThere = [&](const Machine& each) {
    return std::ranges::count(regionsOf(each), region) > 0;
  };
  if (std::ranges::any_of(allMachines(), isSoldThere)) return "";
  return fmt::format(
      "The catalog has no region {}, so every save is taken to pay egress; check spec.checkpoint.region",
      region);
}

std::string distanceWarning(const api::JobSpec& spec, const Pool& pool) {
  if (!spec.checkpoint || spec.checkpoint->region.empty() || pool.spec.inMember() || !regionOf(pool).empty())
    return "";
  return fmt::format(
      "Pool {} has no spec.region, so its egress to the checkpoint in {} may be left out; give it one",
      pool.name, spec.checkpoint->region);
}

}  // namespace trimtab::planner
