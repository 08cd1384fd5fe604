// Compute Engine's capacity advice, which is in Preview. Private to clients/google/.
#pragma once

#include "clients/google/cloud.h"
#include "clients/http/http.h"

namespace trimtab::google {

Result<api::CapacityAdvice> readCapacityAdvice(http::HttpClient& compute, const std::string& project,
                                               const SpotQuestion& question, const std::stop_token& stop);

}  // namespace trimtab::google
