// Parses a large reply without building all of it, as a tree is many times the size of its text.
#pragma once

#include <functional>

#include "base/json.h"

namespace trimtab {

struct JsonSieve {
  std::string_view skipped;  // lists under this key are left out, at any depth
  // If set, takes each object in the list under `listKey`, which is then left empty.
  std::function<void(const Json&)> onItem;
  std::string_view listKey;
  std::size_t listDepth = 1;  // 1 for a key of the root
};

Result<Json> siftJson(std::string_view text, const JsonSieve& sieve);

}  // namespace trimtab
