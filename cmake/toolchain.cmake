option(TRIMTAB_WERROR "Treat compiler warnings as errors" OFF)
set(TRIMTAB_SANITIZE "" CACHE STRING "The value for -fsanitize; see CMakePresets.json")

if(TRIMTAB_SANITIZE)
  add_compile_options(-fsanitize=${TRIMTAB_SANITIZE} -fno-sanitize-recover=undefined -fno-omit-frame-pointer -g1)
  # Shared, two sanitizers' runtimes do not both honour log_path.
  add_link_options(-fsanitize=${TRIMTAB_SANITIZE} -static-libasan -static-libubsan)
  if(TRIMTAB_SANITIZE STREQUAL "thread")
    # Without optimisation, this sanitizer slows the operator so much that it sees changes late.
    add_compile_options(-O1)
  endif()
elseif(NOT CMAKE_BUILD_TYPE)
  # Quick to build. The folders in which the simulator spends its time ask for more.
  add_compile_options(-O1)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  # Without this setting, ccache skips every file that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold HAVE_MOLD)
if(HAVE_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

# Code that a program never calls would otherwise lie among the rest, and be paged in with it.
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)

# Designated initialisers leave members to their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
if(TRIMTAB_WERROR)
  add_compile_options(-Werror)
endif()
