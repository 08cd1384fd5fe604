// What GKE keeps of a machine for the kubelet and the system.
#pragma once

#include "api/requests.h"

namespace trimtab::planner {

// Returns what is left for pods. DaemonSets take some more, which shows only once a node exists.
api::Requests allocatableOnGke(const api::Requests& machine);

}  // namespace trimtab::planner
