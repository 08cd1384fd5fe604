// Turns a whole list into the changes that bring a cache in line with it.
#pragma once

#include <algorithm>

#include "core/reconciler/events.h"

namespace trimtab::core {

// Returns the keys of `known` that the list lacks.
template <class Map, class Object, class KeyOf>
auto missingFrom(Listed<Object>& list, const Map& known, KeyOf keyOf) {
  std::ranges::sort(list.objects, {}, keyOf);
  std::vector<typename Map::key_type> missing;
  for (const auto& [key, value] : known) {
    if (!std::ranges::binary_search(list.objects, key, {}, keyOf)) missing.push_back(key);
  }
  return missing;
}

// Each object is freed as it is taken in, so that a large list is never held twice.
template <class Object>
void applyEach(Listed<Object>& list, const auto& apply) {
  for (; !list.objects.empty(); list.objects.pop_front())
    apply(Changed<Object>{std::move(list.objects.front())});
}

}  // namespace trimtab::core
