#include "operator/memory.h"

#include <malloc.h>

#include "base/threads.h"

namespace trimtab {

std::jthread keepMemoryTight() {
  // Objects are parsed on one thread and copied on another, which could not reuse their room in another
  // arena.
  mallopt(M_ARENA_MAX, 1);
  // Left alone, it soon stops giving large replies back to the system.
  mallopt(M_MMAP_THRESHOLD, 128 * 1024);
  // JSON trees free thousands of small blocks at a time, which it would otherwise keep sweeping up.
  mallopt(M_MXFAST, 0);
  return std::jthread([](const std::stop_token& stop) {
    while (sleepFor(20s, stop)) malloc_trim(0);
  });
}

}  // namespace trimtab
