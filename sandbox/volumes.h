// The stand-in for a cluster's volume provisioners.
#pragma once

#include "clients/kube/client.h"
#include "sandbox/layout.h"

namespace trimtab::sandbox {

// Returns the type of Compute Engine disk that the claim's StorageClass makes, or empty if it makes none.
std::string diskTypeOf(kube::Client& client, const Json& claim);
// Gives the claim a local folder as its volume. The real controller manager then binds the two.
void provisionVolume(kube::Client& client, const Layout& layout, const Json& claim);

}  // namespace trimtab::sandbox
