# Defines what pages.hpp declares.

foreach(file dashboard.html report.html page.css page.js charts.js dashboard.js subjects.js report.js)
  string(MAKE_C_IDENTIFIER ${file} name)
  ratewell_read(${CMAKE_CURRENT_LIST_DIR}/${file} ${name})
endforeach()
foreach(name page_css page_js charts_js dashboard_js subjects_js)
  ratewell_embed(ratewell_pages ratewell::pages::${name} "${${name}}")
endforeach()
ratewell_embed(ratewell_pages ratewell::pages::dashboard "${dashboard_html}")

# The report is one file, so its modules become one.
string(REGEX REPLACE "import [^\n]*\n" "" script "${page_js}${charts_js}${report_js}")
string(REPLACE "/* script */" "${script}" report "${report_html}")
string(REPLACE "/* style */" "${page_css}" report "${report}")
ratewell_embed(ratewell_pages ratewell::pages::report "${report}")
