#pragma once

#include "base/result.h"

namespace trimtab::http {

// A port that is free on 127.0.0.1 and has not been returned before. It lies below the range that the
// kernel gives to outgoing connections, so none of those takes it before the caller binds it.
Result<int> freeLoopbackPort();

}  // namespace trimtab::http
