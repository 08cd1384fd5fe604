// Changes to objects that others write too.
#pragma once

#include "api/common.h"
#include "clients/kube/client.h"

namespace trimtab::controllers {

// Patches the object as it is now; `change` returns null if there is nothing to do.
Result<> edit(kube::Client& client, const std::string& path, const std::function<Json(const Json&)>& change);

// It is for one of Trimtab's own resources, and leaves another object of the same name as it is.
Result<> setFinalizer(kube::Client& client, const char* plural, const api::Meta& meta, const char* finalizer,
                      bool present);

}  // namespace trimtab::controllers
