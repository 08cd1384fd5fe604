// Keeps glibc's allocator from holding on to what the operator has freed.
#pragma once

#include <thread>

namespace trimtab {

// Call before any other thread starts. It lasts as long as the thread that it returns.
std::jthread keepMemoryTight();

}  // namespace trimtab
