// Where and when a waiting job should get its chips, if no job is displaced. A time that is not known is
// kNever.
#pragma once

#include "core/scheduler/room.h"

namespace trimtab::core {

// Returns the nodes that will first have room for the request, or nothing if other jobs' ends would never
// make any. It keeps to the `nominated` nodes unless others are clearly sooner.
std::optional<Room> earliestRoom(const PoolSnapshot& pool, const Request& request,
                                 const std::vector<std::string>& nominated, Time now);

}  // namespace trimtab::core
