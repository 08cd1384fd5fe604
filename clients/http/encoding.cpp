#include "clients/http/encoding.h"

#include <cctype>
#include <charconv>

#include <fmt/core.h>
#include <openssl/evp.h>

#include "base/text.h"

namespace trimtab::http {
namespace {

std::string unescape(std::string_view text) {
  std::string plain;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const std::string_view digits = text.substr(index + 1, 2);
    unsigned char code = 0;
    if (text[index] == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), code, 16).ptr == digits.end()) {
      plain += static_cast<char>(code);
      index += 2;
    } else {
      plain += text[index] == '+' ? ' ' : text[index];
    }
  }
  return plain;
}

}  // namespace

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    const bool safe =
        std::isalnum(code) != 0 || std::string_view("-._~").find(character) != std::string_view::npos;
    escaped += safe ? std::string(1, character) : fmt::format("%{:02X}", code);
  }
  return escaped;
}

std::string parameter(std::string_view query, std::string_view name) {
  const std::string prefix = fmt::format("{}=", name);
  for (const std::string& pair : split(query.substr(query.find('?') + 1), '&')) {
    if (pair.starts_with(prefix)) return unescape(std::string_view(pair).substr(prefix.size()));
  }
  return {};
}

std::string encodeBase64(std::string_view bytes) {
  const std::basic_string<unsigned char> plain(bytes.begin(), bytes.end());
  std::basic_string<unsigned char> digits(4 * (plain.size() / 3 + 1) + 1, 0);
  const int size = EVP_EncodeBlock(digits.data(), plain.data(), static_cast<int>(plain.size()));
  return {digits.begin(), digits.begin() + size};
}

Result<std::string> decodeBase64(std::string_view text) {
  std::basic_string<unsigned char> digits(text.begin(), text.end());
  std::erase_if(digits, [](unsigned char digit) { return std::isspace(digit) != 0; });
  std::basic_string<unsigned char> bytes(digits.size(), 0);
  const int size = EVP_DecodeBlock(bytes.data(), digits.data(), static_cast<int>(digits.size()));
  const auto padding = static_cast<int>(digits.size() - (digits.find_last_not_of('=') + 1));
  if (size < padding) return fail("it is not base64");
  return std::string(bytes.begin(), bytes.begin() + size - padding);
}

}  // namespace trimtab::http
