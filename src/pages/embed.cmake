# Defines what pages.hpp declares.

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_LIST_DIR}
  ${CMAKE_CURRENT_LIST_DIR}/*.html ${CMAKE_CURRENT_LIST_DIR}/*.css ${CMAKE_CURRENT_LIST_DIR}/*.js)
set(assets "")
foreach(file ${files})
  string(MAKE_C_IDENTIFIER ${file} name)
  ratewell_read(${CMAKE_CURRENT_LIST_DIR}/${file} ${name})
  if(NOT file MATCHES "html$")
    string(APPEND assets "File{\"${file}\", R\"embedded(${${name}})embedded\"},\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT assets.cpp @ONLY CONTENT [[
#include <array>
#include "pages/pages.hpp"
std::span<const ratewell::pages::File> ratewell::pages::assets() {
  static const std::array files{@assets@};
  return files;
}
]])
target_sources(ratewell_pages PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
ratewell_embed(ratewell_pages ratewell::pages::dashboard "${dashboard_html}")

# The report is one file, so its modules become one.
string(REGEX REPLACE "import [^\n]*\n" "" script "${page_js}${charts_js}${report_js}")
string(REPLACE "/* script */" "${script}" report "${report_html}")
string(REPLACE "/* style */" "${page_css}" report "${report}")
ratewell_embed(ratewell_pages ratewell::pages::report "${report}")
