// Parts that both resources share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/enums.h"
#include "base/boxed.h"
#include "base/json.h"
#include "base/money.h"
#include "base/shared_text.h"

namespace trimtab::api {

inline constexpr const char* kApiVersion = "trimtab.dev/v1alpha1";
inline constexpr const char* kZoneLabel = "topology.kubernetes.io/zone";
// The cluster in which the operator runs, and which has the TrainingJobs. Any other is a member.
inline constexpr std::string_view kLocalCluster = "local";
const SharedText& localCluster();

// The operator's clock is taken to be no further than this behind the API server's.
inline constexpr Duration kClockSkew = 1min;

struct Meta {
  std::string name;
  std::string ns;
  std::string uid;
  std::string resourceVersion;
  std::int64_t generation = 0;
  Labels labels;
  Time created;
  std::optional<Time> deleted;
  std::vector<std::string> finalizers;

  bool hasFinalizer(std::string_view finalizer) const;
};

struct NamespacedName {
  SharedText ns;
  std::string name;

  auto operator<=>(const NamespacedName&) const = default;
};

struct LabelSelector {
  struct Requirement {
    std::string key;
    SelectorOperator relation = SelectorOperator::In;
    std::vector<std::string> values;

    bool operator==(const Requirement&) const = default;
  };
  Labels matchLabels;
  std::vector<Requirement> matchExpressions;

  bool matches(const Labels& labels) const;
  bool operator==(const LabelSelector&) const = default;
};

struct Condition {
  SharedText type;
  bool holds = false;
  SharedText reason;
  std::string message;
  Time lastTransitionTime;
  std::int64_t observedGeneration = 0;

  bool operator==(const Condition&) const = default;
};

using Conditions = std::vector<Condition>;

const Condition* findCondition(const Conditions& conditions, std::string_view type);
bool conditionHolds(const Conditions& conditions, std::string_view type);
// True if the condition is new, or its status or reason changed.
bool setCondition(Conditions& conditions, Condition condition);
void removeCondition(Conditions& conditions, std::string_view type);

// What is wrong with one field of a manifest, and how to mend it.
struct FieldError {
  std::string path;
  std::string message;
};

// A cluster's name goes into the names of its pools, so it must be a DNS label.
Result<> checkClusterName(std::string_view name);

// The chips in a topology such as "4x4" or "2x2x2".
std::optional<int> chipsInTopology(std::string_view topology);

}  // namespace trimtab::api
