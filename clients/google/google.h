// What Google's REST APIs share. Private to clients/google/.
#pragma once

#include "api/node_pool.h"
#include "clients/http/http.h"

namespace trimtab::google {

// How a failure says that another operation is running, whatever form that took.
inline constexpr int kBusy = 409;
inline constexpr int kMaxPages = 200;

Result<Json> callGoogle(http::HttpClient& api, const http::Request& request, const std::stop_token& stop);

api::NodePoolFacts factsOf(const Json& nodePool);

}  // namespace trimtab::google
