trimtab_library(api USES base LINKS PkgConfig::re2)

# The CRDs are compiled in, so that the CLI checks manifests by the API server's own schemas.
foreach(resource trainingjobs acceleratorpools trainingbudgets)
  set(crd ${PROJECT_SOURCE_DIR}/crds/${resource}.yaml)
  file(READ ${crd} content)
  file(CONFIGURE OUTPUT ${resource}.inc CONTENT "R\"crd(@content@)crd\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${crd})
endforeach()
target_include_directories(trimtab_api PRIVATE ${PROJECT_BINARY_DIR})
