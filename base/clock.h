// The wall clock. The pure folders may not include this.
#pragma once

#include "base/time.h"

namespace trimtab {

inline Time currentTime() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

}  // namespace trimtab
