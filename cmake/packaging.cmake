# What "cmake --install" and cpack ship. The sandbox needs the checkout, so it is left out.
include(GNUInstallDirs)

set(extras ${PROJECT_BINARY_DIR}/extras)
file(MAKE_DIRECTORY ${extras})
file(CREATE_LINK trimtab ${extras}/kubectl-trimtab SYMBOLIC)
install(TARGETS trimtab trimtab-operator)
install(FILES ${extras}/kubectl-trimtab TYPE BIN)

function(install_completion shell name folder)
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:trimtab>\" completion ${shell}
    OUTPUT_FILE \"${extras}/${name}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${extras}/${name} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endfunction()
install_completion(bash trimtab bash-completion/completions)
install_completion(zsh _trimtab zsh/vendor-completions)
install_completion(fish trimtab.fish fish/vendor_completions.d)

# The chart's crds is a link into the checkout.
install(DIRECTORY charts/trimtab DESTINATION ${CMAKE_INSTALL_DATADIR}/trimtab/charts PATTERN crds EXCLUDE)
install(DIRECTORY crds DESTINATION ${CMAKE_INSTALL_DATADIR}/trimtab/charts/trimtab)
install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)
install(FILES README.md LICENSE TYPE DOC)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Trimtab authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Rightsizes GPU and TPU training jobs on Kubernetes")
set(CPACK_PACKAGE_DESCRIPTION "The trimtab command, the operator and its Helm chart.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
include(CPack)
