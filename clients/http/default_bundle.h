// cpprestsdk has OpenSSL parse the system's certificate bundle for every new connection, which takes 50 ms
// and a megabyte, and connect() then replaces the result. OpenSSL skips that if SSL_CERT_FILE is empty.
#pragma once

#include <cstdlib>
#include <string>

#include "base/files.h"

namespace trimtab::http {

inline constexpr const char* kBundleVariable = "SSL_CERT_FILE";

// The variable as the user set it, or empty. connect() reads that bundle once, and a child process should get
// it.
inline const std::string& configuredBundle() {
  static const std::string kPath = environmentVariable(kBundleVariable);
  return kPath;
}

// Call it before any other thread starts.
inline void skipDefaultBundle() {
  configuredBundle();
  setenv(kBundleVariable, "", 1);
}

}  // namespace trimtab::http
