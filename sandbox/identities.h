#pragma once

#include "sandbox/layout.h"

namespace trimtab::sandbox {

// An authority, the servers' and the admin's certificates, the admin's kubeconfig, and a Google token.
Result<> createIdentities(const Layout& layout);

// A kubeconfig with a token of the chart's ServiceAccount, which must exist.
Result<> createOperatorIdentity(const Layout& layout, const std::string& ns, const std::string& account);

}  // namespace trimtab::sandbox
