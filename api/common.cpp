#include "api/common.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace trimtab::api {
namespace {

std::optional<std::int64_t> integerIn(const std::string& text) {
  std::int64_t value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && stop == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

bool compares(const std::string& label, const LabelSelector::Requirement& wanted) {
  const auto value = integerIn(label);
  const auto bound = wanted.values.size() == 1 ? integerIn(wanted.values.front()) : std::nullopt;
  return value && bound && (wanted.relation == SelectorOperator::Gt ? *value > *bound : *value < *bound);
}

}  // namespace

const SharedText& localCluster() {
  static const SharedText kName(kLocalCluster);
  return kName;
}

bool Meta::hasFinalizer(std::string_view finalizer) const {
  return std::ranges::count(finalizers, finalizer) > 0;
}

bool LabelSelector::matches(const Labels& labels) const {
  return hasAll(labels, matchLabels) && std::ranges::all_of(matchExpressions, [&](const Requirement& wanted) {
           const bool present = labels.contains(wanted.key);
           const bool listed = present && std::ranges::count(wanted.values, labels.at(wanted.key)) > 0;
           switch (wanted.relation) {
             case SelectorOperator::In:
               return listed;
             case SelectorOperator::NotIn:
               return !listed;
             case SelectorOperator::Exists:
               return present;
             case SelectorOperator::Gt:
             case SelectorOperator::Lt:
               return present && compares(labels.at(wanted.key), wanted);
             case SelectorOperator::DoesNotExist:
               break;
           }
           return !present;
         });
}

const Condition* findCondition(const Conditions& conditions, std::string_view type) {
  const auto found = std::ranges::find(conditions, type, &Condition::type);
  return found == conditions.end() ? nullptr : &*found;
}

bool conditionHolds(const Conditions& conditions, std::string_view type) {
  const Condition* found = findCondition(conditions, type);
  return found != nullptr && found->holds;
}

bool setCondition(Conditions& conditions, Condition condition) {
  const auto old = std::ranges::find(conditions, condition.type, &Condition::type);
  if (old == conditions.end()) {
    conditions.push_back(std::move(condition));
    return true;
  }
  const bool changed = old->holds != condition.holds || old->reason != condition.reason;
  if (old->holds == condition.holds) condition.lastTransitionTime = old->lastTransitionTime;
  *old = std::move(condition);
  return changed;
}

void removeCondition(Conditions& conditions, std::string_view type) {
  std::erase_if(conditions, [&](const Condition& condition) { return condition.type == type; });
}

Result<> checkClusterName(std::string_view name) {
  constexpr std::size_t kMaxLength = 40;
  if (!name.empty() && name.size() <= kMaxLength && name.front() != '-' && name.back() != '-' &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos)
    return {};
  return fail(
      "write a cluster's name with at most 40 lower-case letters, digits and inner dashes, like us-west");
}

std::optional<int> chipsInTopology(std::string_view topology) {
  const auto sides = split(topology, 'x');
  if (sides.size() < 2 || sides.size() > 3) return std::nullopt;
  int chips = 1;
  for (const std::string& side : sides) {
    int length = 0;
    const char* end = side.data() + side.size();
    if (std::from_chars(side.data(), end, length).ptr != end || length < 1 || length > 999)
      return std::nullopt;
    chips *= length;
  }
  return chips;
}

}  // namespace trimtab::api
