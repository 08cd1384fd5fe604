// What the client and the server share. Private to clients/http/.
#pragma once

#include <mutex>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/asio/ssl.hpp>
#include <cpprest/containerstream.h>
#include <cpprest/http_msg.h>
#include <pplx/threadpool.h>

#include "clients/http/http.h"

namespace trimtab::http {

// cpprestsdk starts 40 threads unless told otherwise. Only closing a server blocks one, so two are enough.
inline void startIoThreads() {
  static std::once_flag once;
  std::call_once(once, [] { crossplat::threadpool::initialize_with_threads(2); });
}

inline Headers fromCpprest(const web::http::http_headers& headers) {
  Headers plain;
  for (const auto& [name, value] : headers) plain[boost::algorithm::to_lower_copy(name)] = value;
  return plain;
}

// Lets cpprestsdk read and write a body in its string. With its own buffers, a large one is held twice, and
// given a plain string, it goes through a pointer of the wrong type.
class BodyBytes {
 public:
  using value_type = std::uint8_t;  // NOLINT(readability-identifier-naming)

  BodyBytes() = default;
  explicit BodyBytes(std::string text) : text_(std::move(text)) {}

  std::size_t size() const { return text_.size(); }
  value_type* begin() { return reinterpret_cast<value_type*>(text_.data()); }
  value_type& operator[](std::size_t index) { return begin()[index]; }
  void resize(std::size_t bytes) {
    // Room that is never written to takes no memory, while each doubling would make a copy.
    constexpr std::size_t kLarge = 128UL << 10U;
    constexpr std::size_t kAmple = 16UL << 20U;
    if (bytes > kLarge) text_.reserve(kAmple);
    text_.resize(bytes);
  }
  std::string take() { return std::move(text_); }

 private:
  std::string text_;
};

// For a request or a response.
inline void fill(auto& message, const Headers& headers, std::string body) {
  if (!body.empty()) {
    const std::size_t length = body.size();
    const concurrency::streams::container_buffer<BodyBytes> bytes{BodyBytes(std::move(body))};
    message.set_body(bytes.create_istream(), length, "text/plain; charset=utf-8");
  }
  for (const auto& [name, value] : headers) message.headers()[name] = value;
}

// Throws if a certificate or key cannot be read.
inline void applyTls(boost::asio::ssl::context& context, const Tls& tls) {
  if (!tls.authority.empty()) {
    SSL_CTX_set_cert_store(context.native_handle(), X509_STORE_new());
    context.add_certificate_authority(boost::asio::buffer(tls.authority));
  }
  if (!tls.certificate.empty()) {
    context.use_certificate_chain(boost::asio::buffer(tls.certificate));
    context.use_private_key(boost::asio::buffer(tls.key), boost::asio::ssl::context::pem);
  }
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
}

inline Result<> checkTls(const Tls& tls) {
  try {
    boost::asio::ssl::context context(boost::asio::ssl::context::tls);
    applyTls(context, tls);
    return {};
  } catch (const std::exception& error) {
    return fail(std::string("a certificate or key is not usable PEM: ") + error.what());
  }
}

}  // namespace trimtab::http
