#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace trimtab::http {

using Sink = std::function<void(std::string_view)>;

// Compresses what `produce` writes as it goes, so the whole text never exists.
std::string gzip(const std::function<void(const Sink&)>& produce);

}  // namespace trimtab::http
