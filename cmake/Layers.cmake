# What every target of this project is compiled with.
function(ratewell_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow)
endfunction()

# ratewell_layer(NAME [USES layers] [LIBRARIES ...]) makes the library ratewell_NAME
# from the folder src/NAME. A layer sees its own headers and those of the layers
# that it uses and no others, so an include against the grain does not compile.
function(ratewell_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "USES;LIBRARIES")
  set(target ratewell_${name})
  set(source_dir ${PROJECT_SOURCE_DIR}/src/${name})
  set(view ${PROJECT_BINARY_DIR}/layers/${name})

  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${source_dir} ${view}/${name} SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${source_dir}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM ARG_USES PREPEND ratewell_)
  add_library(${target} STATIC ${sources})
  ratewell_configure(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  # Without this, position-independent code inlines no function that another file can call.
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  # Assertions name their file, which must not show where it was built.
  target_compile_options(${target} PUBLIC -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
    -fmacro-prefix-map=${view}/=src/)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # GCC would clear small structs with `rep stos`, which is slow to start.
    target_compile_options(${target} PRIVATE
      -mmemset-strategy=unrolled_loop:256:noalign,libcall:-1:noalign)
  endif()
  target_include_directories(${target} PUBLIC ${view} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target} PUBLIC ${ARG_USES} ${ARG_LIBRARIES})
endfunction()

# Reads a file, and has the build configured again when it changes.
macro(ratewell_read file variable)
  file(READ ${file} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endmacro()

# Defines VARIABLE, a std::string_view that TARGET declares, as TEXT.
function(ratewell_embed target variable text)
  string(REGEX MATCH "(.*)::(.*)" _ ${variable})
  file(CONFIGURE OUTPUT ${CMAKE_MATCH_2}.cpp @ONLY CONTENT [[
#include <string_view>
namespace @CMAKE_MATCH_1@ {
extern const std::string_view @CMAKE_MATCH_2@ = R"embedded(@text@)embedded";
}
]])
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${CMAKE_MATCH_2}.cpp)
endfunction()
