// A reservation that waits for other jobs to leave its chips.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Requires a reservation that awaits room. It ends the wait if there is room, and otherwise says why the wait
// is in vain, if it is.
std::optional<std::string> awaitRoom(ReconcileContext& context, api::Reservation& reservation);

}  // namespace trimtab::core
