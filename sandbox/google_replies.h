// The bodies of Google's replies. As Google does, they leave false and zero fields out.
#pragma once

#include "clients/http/http.h"
#include "sandbox/node_pool.h"

namespace trimtab::sandbox {

http::Response ok(const Json& body);
http::Response error(int code, const char* status, const std::string& message,
                     const Json& details = Json::array());
http::Response notFound(const http::Request& request);

// A 400 if the body has a field that is not in `types`, or one of another type: string, int32, bool or
// strings.
std::optional<http::Response> checkBody(const http::Request& request, const Labels& types);

std::string zoneUrl(const std::string& zone);
std::string groupName(const NodePool& pool);
Json describePool(const NodePool& pool, bool reconciling);
Json describeInstances(const NodePool& pool, const std::string& zone, const http::Request& request);

// The reply has the form of Google's reference, and the same made-up scores for every machine.
http::Response adviseOnCapacity(const http::Request& request);

}  // namespace trimtab::sandbox
