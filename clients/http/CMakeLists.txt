trimtab_library(http USES base LINKS absl::strings cpprestsdk::cpprest OpenSSL::SSL ZLIB::ZLIB)
# cpprestsdk's U() macro would break other libraries' templates.
target_compile_definitions(trimtab_http PRIVATE _TURN_OFF_PLATFORM_STRING)
