#include "clients/http/encoding.h"

#include <algorithm>

#include <absl/strings/escaping.h>
#include <cpprest/base_uri.h>

namespace trimtab::http {

std::string escape(std::string_view text) { return web::uri::encode_data_string(std::string(text)); }

std::string parameter(std::string_view query, std::string_view name) {
  std::string value =
      web::uri::split_query(std::string(query.substr(query.find('?') + 1)))[std::string(name)];
  std::ranges::replace(value, '+', ' ');
  return web::uri::decode(value);
}

std::string encodeBase64(const std::string& bytes) { return absl::Base64Escape(bytes); }

Result<std::string> decodeBase64(const std::string& text) {
  std::string bytes;
  if (!absl::Base64Unescape(text, &bytes)) return fail("it is not base64");
  return bytes;
}

}  // namespace trimtab::http
