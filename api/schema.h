// Checks a manifest against its CRD's schema, for use where there is no API server.
// The CRDs' CEL rules are not run here; the parsers repeat those that apply on creation.
#pragma once

#include "api/common.h"

namespace trimtab::api {

// For any schema in the CRDs' dialect.
std::vector<FieldError> checkAgainst(const Json& schema, const Json& value);

// `kind` is TrainingJob or AcceleratorPool.
std::vector<FieldError> checkSchema(std::string_view kind, const Json& object);

// The paths of this version's fields that an installed CRD of that kind lacks.
std::vector<std::string> fieldsMissingFrom(const Json& crd, std::string_view kind);

}  // namespace trimtab::api
