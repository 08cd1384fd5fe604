// What Google's REST APIs share. Private to cloud/.
#pragma once

#include "api/node_pool.h"
#include "net/http.h"

namespace trimtab::cloud {

// How a failure says that another operation is running, whatever form that took.
inline constexpr int kBusy = 409;
inline constexpr int kMostPages = 200;

Result<Json> callGoogle(net::HttpClient& api, const net::Request& request, const std::stop_token& stop);

api::NodePoolFacts factsOf(const Json& nodePool);

}  // namespace trimtab::cloud
