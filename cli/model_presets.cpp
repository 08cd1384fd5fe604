#include "cli/model_presets.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/pod_needs.h"
#include "api/training_job.h"
#include "base/quantity.h"
#include "base/text.h"
#include "core/planner/catalog.h"
#include "core/planner/network.h"

namespace trimtab::cli {
namespace {

struct Preset {
  std::string_view name;
  const char* parameters;
  const char* activeParameters = nullptr;
};

// The counts are those of the makers' model cards.
constexpr auto kPresets = std::to_array<Preset>({{"gpt2", "124M"},
                                                 {"llama-3.2-1b", "1.24B"},
                                                 {"llama-3.2-3b", "3.21B"},
                                                 {"llama-3.1-8b", "8.03B"},
                                                 {"llama-3.1-70b", "70.6B"},
                                                 {"llama-3.1-405b", "405B"},
                                                 {"mistral-7b", "7.25B"},
                                                 {"mixtral-8x7b", "46.7B", "12.9B"},
                                                 {"mixtral-8x22b", "141B", "39B"},
                                                 {"gemma-3-12b", "12B"},
                                                 {"gemma-3-27b", "27B"},
                                                 {"qwen3-8b", "8.2B"},
                                                 {"qwen3-32b", "32.8B"},
                                                 {"qwen3-30b-a3b", "30.5B", "3.3B"},
                                                 {"qwen3-235b-a22b", "235B", "22B"},
                                                 {"gpt-oss-20b", "21B", "3.6B"},
                                                 {"gpt-oss-120b", "117B", "5.1B"},
                                                 {"deepseek-v3", "671B", "37B"}});

// A step is 1,024 sequences of 4,096 tokens.
constexpr int kBatch = 1024;
constexpr int kTokensPerStep = kBatch * 4096;
constexpr double kMaxTokens = 1e15;

}  // namespace

std::vector<std::string> presetNames() {
  std::vector<std::string> names;
  names.reserve(kPresets.size());
  for (const Preset& each : kPresets) names.emplace_back(each.name);
  return names;
}

Result<Input> manifestFor(const ModelQuestion& question) {
  const auto* preset = std::ranges::find(kPresets, question.name, &Preset::name);
  if (preset == kPresets.end())
    return fail(fmt::format("--model: there is no preset \"{}\"; write a TrainingJob, or use one of {}",
                            question.name, join(presetNames(), ", ")));
  const double tokens = parseCount(question.tokens).value_or(0);
  if (tokens < 1 || tokens > kMaxTokens)
    return fail("--tokens: must be above zero and at most 1000T; write it like 500M or 15T");
  if (parseDuration(question.deadline).value_or(0s) <= 0s && !parseTime(question.deadline))
    return fail("--deadline: write it like 48h, 7d or 2027-01-31T18:00:00Z");

  Json spec = {
      {"framework", question.framework},
      {"gpu", {{"maxChips", kBatch}}},
      {"tpu", Json::object()},
      {"model", {{"parameters", preset->parameters}, {"precision", "bf16"}, {"method", question.method}}},
      {"work",
       {{"steps", std::llround(std::ceil(tokens / kTokensPerStep))},
        {"tokensPerStep", kTokensPerStep},
        {"globalBatchSize", kBatch}}},
      {"checkpoint", {{"path", "gs://bucket/run"}}},
      {"goal", {{"deadline", question.deadline}}}};
  if (preset->activeParameters != nullptr) spec["model"]["activeParameters"] = preset->activeParameters;
  // Its usual libraries need CUDA.
  if (question.method == "QLoRA") spec.erase("tpu");
  spec["template"]["spec"]["containers"].push_back({{"name", "trainer"}, {"image", "trainer"}});
  // Whoever trains on several nodes sets up the network that they offer.
  std::set<std::string> linked;
  for (const planner::Machine& each : planner::allMachines()) {
    const std::string chip(each.accelerator);
    if (api::familyOf(chip) == api::Family::Gpu && !planner::gkeLacksGpuDirect(chip)) linked.insert(chip);
  }
  spec["overrides"].push_back(
      {{"accelerators", linked},
       {"template", {{"metadata", {{"annotations", {{api::kGpuNetworksAnnotation, "[]"}}}}}}}});
  return Input{"--model", dumpJson({{"apiVersion", api::kApiVersion},
                                    {"kind", api::TrainingJob::kKind},
                                    {"metadata", {{"name", question.name}}},
                                    {"spec", spec}})};
}

}  // namespace trimtab::cli
